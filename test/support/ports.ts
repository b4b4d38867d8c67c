import { randomInt } from "node:crypto";
import { once } from "node:events";
import { createServer } from "node:net";

// Below the ports that the kernel hands out, so nothing takes one before its program has started, or between restarts.
// Test files that run side by side each have a range.
let next = 10_000 + (Number(process.env.VITEST_POOL_ID ?? 0) % 10) * 2000 + randomInt(1500);

/** A port on loopback for another program to listen on. No port is given twice. */
export async function freePort() {
  const port = next++;
  try {
    const server = createServer().listen(port, "127.0.0.1");
    await once(server, "listening");
    await once(server.close(), "close");
    return port;
  } catch (problem) {
    if (problem.code !== "EADDRINUSE") throw problem;
    return freePort();
  }
}
