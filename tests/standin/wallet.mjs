// Makes a key with CosmJS and prints it as wallets export it:  wallet.mjs PASSPHRASE
import { createCipheriv } from "node:crypto";
import { Random } from "@cosmjs/crypto";
import { fromHex, toBase64, toHex } from "@cosmjs/encoding";
import { DirectSecp256k1Wallet } from "@cosmjs/proto-signing";

// CosmJS requires this module, which Node 20 refuses while an import of it is still under way.
const { argon2id } = await import("@noble/hashes/argon2.js");

/** OpenPGP's CRC-24. @param {Uint8Array} bytes */
function checksum(bytes) {
  let crc = 0xb704ce;
  for (const byte of bytes) {
    crc ^= byte << 16;
    for (let bit = 0; bit < 8; bit++) crc = (crc << 1) ^ (crc & 0x800000 ? 0x1864cfb : 0);
  }
  return toBase64(Uint8Array.of(crc >> 16, crc >> 8, crc));
}

const [secret, salt] = [Random.getBytes(32), Random.getBytes(16)];
const key = argon2id(process.argv[2], salt, { t: 1, m: 64 * 1024, p: 4, dkLen: 32 });
const cipher = createCipheriv("chacha20-poly1305", key, new Uint8Array(12), { authTagLength: 16 });
const amino = Buffer.concat([fromHex("e1b0f79b20"), secret]);
const sealed = Buffer.concat([cipher.update(amino), cipher.final(), cipher.getAuthTag()]);
const body = toBase64(sealed);
const label = "TENDERMINT PRIVATE KEY";
const armor = [
  `-----BEGIN ${label}-----`,
  "kdf: argon2",
  `salt: ${toHex(salt).toUpperCase()}`,
  "type: secp256k1",
  "",
  body.slice(0, 64),
  body.slice(64),
  `=${checksum(sealed)}`,
  `-----END ${label}-----`,
  "",
].join("\n");
const [{ address }] = await (await DirectSecp256k1Wallet.fromKey(secret, "ve")).getAccounts();
console.log(JSON.stringify({ address, hex: toHex(secret), armor }));
