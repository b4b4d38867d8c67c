import { type Duplex, finished } from "node:stream";

/** The host key that the SSH server at the other end of a stream shows, as in a .pub file. It does not log in. */
export async function readHostKey(stream: Duplex): Promise<string> {
  const { Client } = (await import("ssh2")).default;
  return new Promise<string>((resolve, reject) => {
    const hostVerifier = (key: Buffer): boolean => {
      resolve(`${key.toString("ascii", 4, 4 + key.readUInt32BE())} ${key.toString("base64")}`);
      return false;
    };
    finished(stream, (problem) => reject(problem ?? new Error("the connection was cut")));
    new Client()
      .on("error", reject)
      .on("close", () => reject(new Error("the connection was cut")))
      .connect({
        sock: stream,
        username: "davit",
        hostVerifier,
        algorithms: { serverHostKey: ["ssh-ed25519", "ecdsa-sha2-nistp256"] },
      });
  }).finally(() => stream.destroy());
}
