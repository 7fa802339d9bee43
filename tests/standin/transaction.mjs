// Decodes and verifies a transaction with CosmJS, as a node's ante handlers would.
import { fileURLToPath } from "node:url";
import { pubkeyToAddress } from "@cosmjs/amino";
import { Secp256k1, Secp256k1Signature, sha256 } from "@cosmjs/crypto";
import { fromBase64, toHex } from "@cosmjs/encoding";
import { decodePubkey, decodeTxRaw, makeSignBytes, makeSignDoc } from "@cosmjs/proto-signing";
import { SignMode } from "cosmjs-types/cosmos/tx/signing/v1beta1/signing";
import { TxRaw } from "cosmjs-types/cosmos/tx/v1beta1/tx";
import protobuf from "protobufjs";
import { Refusal, rulesOf, uveIn } from "./state.mjs";

/** @import {Fields, State} from "./state.mjs" */
/** @typedef {ReturnType<typeof decode>} Transaction */

const need = rulesOf("sdk");
const HALF_ORDER = 0x7fffffffffffffffffffffffffffffff5d576e7357a4501ddfe92f46681b20a0n;

// The vectors show that these files give the same bytes as VirtEngine's own.
export const schema = new protobuf.Root().loadSync(
  ["hpc", "settlement"].map((stem) =>
    fileURLToPath(new URL(`../../chain/proto/${stem}.proto`, import.meta.url)),
  ),
  { keepCase: true },
);

/** @param {{typeUrl: string, value: Uint8Array}} any */
function decodeMessage({ typeUrl, value }) {
  const type = schema.lookupType(typeUrl.slice(1));
  const fields = type.toObject(type.decode(value), {
    longs: Number,
    bytes: String,
    defaults: true,
  });
  need(toHex(type.encode(type.decode(value)).finish()) === toHex(value), 2, "unknown field");
  return { typeUrl, name: type.name, signer: fields[type.fieldsById[1].name], fields };
}

/** @param {string} typeUrl @param {object} fields */
export function encodeResponse(typeUrl, fields) {
  const type = schema.lookupType(`${typeUrl.slice(1)}Response`);
  return { typeUrl: `${typeUrl}Response`, value: type.encode(type.fromObject(fields)).finish() };
}

/** @param {Fields} message Its fields, and its type's name as `kind`. */
export function encodeMessage({ kind, ...fields }) {
  const type = schema.lookupType(kind);
  const value = type.encode(type.fromObject(fields)).finish();
  const typeUrl = `/${type.fullName.slice(1)}`;
  return { typeUrl, value, signer: fields[type.fieldsById[1].name] };
}

/** @param {{typeUrl: string, value: Uint8Array}} any */
export function decodeResponse({ typeUrl, value }) {
  const type = schema.lookupType(typeUrl.slice(1));
  return type.toObject(type.decode(value), { longs: Number });
}

/** It uses all 64 bits, as a node may. @param {Fields} account */
export const accountNumber = (account) => 2n ** 64n - BigInt(account.number);

/** @param {Uint8Array} bytes */
export const hashOf = (bytes) => toHex(sha256(bytes)).toUpperCase();

/** @param {Uint8Array} bytes */
export function decode(bytes) {
  try {
    const { body, authInfo, signatures } = decodeTxRaw(bytes);
    const [signer, ...others] = authInfo.signerInfos;
    need(
      body.messages.length > 0 &&
        signer.publicKey &&
        others.length === 0 &&
        signatures.length === 1,
      2,
      "one signer is needed",
    );
    need(signer.modeInfo?.single?.mode === SignMode.SIGN_MODE_DIRECT, 2, "unknown sign mode");
    const key = decodePubkey(signer.publicKey ?? { typeUrl: "", value: new Uint8Array() });
    return {
      bytes,
      hash: hashOf(bytes),
      key: fromBase64(key.value),
      signer: pubkeyToAddress(key, "ve"),
      sequence: Number(signer.sequence),
      timeout: Number(body.timeoutHeight),
      fee: uveIn(authInfo.fee?.amount ?? []),
      gas: Number(authInfo.fee?.gasLimit),
      messages: body.messages.map(decodeMessage),
    };
  } catch (error) {
    throw error instanceof Refusal ? error : new Refusal("sdk", 2, `tx parse error: ${error}`);
  }
}

/** @param {Transaction} tx @param {string} chainId @param {bigint} number */
function verifies(tx, chainId, number) {
  const { bodyBytes, authInfoBytes, signatures } = TxRaw.decode(tx.bytes);
  if (signatures[0].length !== 64 || BigInt(`0x${toHex(signatures[0].slice(32))}`) > HALF_ORDER)
    return false;
  const document = makeSignBytes(makeSignDoc(bodyBytes, authInfoBytes, chainId, number));
  return Secp256k1.verifySignature(
    Secp256k1Signature.fromFixedLength(signatures[0]),
    sha256(document),
    tx.key,
  );
}

/** Checks a transaction, and takes its fee and its sequence number. @param {State} state @param {Transaction} tx @param {string} chainId */
export function admit(state, tx, chainId) {
  const account = state.account(tx.signer);
  need(
    tx.messages.every((message) => message.signer === tx.signer),
    4,
    "pubKey does not match signer address",
  );
  need(
    tx.timeout === 0 || state.height <= tx.timeout,
    30,
    `block height: ${state.height}, timeout height: ${tx.timeout}`,
  );
  need(account, 9, `fee payer address: ${tx.signer} does not exist`);
  need(
    account.uve >= tx.fee,
    5,
    `spendable balance ${account.uve}uve is smaller than ${tx.fee}uve: insufficient funds`,
  );
  need(
    account.sequence === tx.sequence,
    32,
    `account sequence mismatch, expected ${account.sequence}, got ${tx.sequence}`,
  );
  need(verifies(tx, chainId, accountNumber(account)), 4, "signature verification failed");
  state.set(`auth/${tx.signer}`, {
    ...account,
    sequence: account.sequence + 1,
    uve: account.uve - tx.fee,
  });
}
