// Signs transactions with CosmJS, as another client than ours would.
import { encodeSecp256k1Pubkey, pubkeyToAddress } from "@cosmjs/amino";
import { Secp256k1, sha256 } from "@cosmjs/crypto";
import { encodePubkey, makeAuthInfoBytes, makeSignBytes, makeSignDoc } from "@cosmjs/proto-signing";
import { TxBody, TxRaw } from "cosmjs-types/cosmos/tx/v1beta1/tx";

export class Signer {
  /** @param {Uint8Array} secret */
  constructor(secret) {
    this.secret = secret;
    this.key = encodeSecp256k1Pubkey(
      Secp256k1.compressPubkey(Secp256k1.makeKeypair(secret).pubkey),
    );
    this.address = pubkeyToAddress(this.key, "ve");
  }

  /** @param {{typeUrl: string, value: Uint8Array}[]} messages
   * @param {{chainId: string, accountNumber: bigint, sequence: bigint, gas: number, fee: number}} terms */
  sign(messages, { chainId, accountNumber, sequence, gas, fee }) {
    const bodyBytes = TxBody.encode(TxBody.fromPartial({ messages })).finish();
    const signers = [{ pubkey: encodePubkey(this.key), sequence }];
    const coins = [{ denom: "uve", amount: String(fee) }];
    const authInfoBytes = makeAuthInfoBytes(signers, coins, gas, undefined, undefined);
    const document = makeSignBytes(makeSignDoc(bodyBytes, authInfoBytes, chainId, accountNumber));
    const signature = Secp256k1.createSignature(sha256(document), this.secret).toFixedLength();
    return TxRaw.encode({
      bodyBytes,
      authInfoBytes,
      signatures: [signature.slice(0, 64)],
    }).finish();
  }
}
