// SeaweedFS as an S3 server on loopback, and a gateway before it that is as strict as an older Ceph's.
import { spawn } from "node:child_process";
import { once } from "node:events";
import { mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { request } from "node:http";
import { createServer } from "node:https";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { CreateBucketCommand, PutObjectCommand } from "@aws-sdk/client-s3";
import { vi } from "vitest";
import { connectS3 } from "../../src/store/s3/connect.ts";
import { testAuthority } from "./kubernetes-pki.ts";
import { freePort } from "./ports.ts";
import { program } from "./programs.ts";

export const BUCKET = "davit";
export const LOGIN = { AWS_ACCESS_KEY_ID: "tester", AWS_SECRET_ACCESS_KEY: "FAKE-SECRET-of-s3" };

export async function startS3() {
  const folder = mkdtempSync(join(tmpdir(), "davit-s3-"));
  const credentials = [{ accessKey: LOGIN.AWS_ACCESS_KEY_ID, secretKey: LOGIN.AWS_SECRET_ACCESS_KEY }];
  const identities = [{ name: "tester", credentials, actions: ["Admin", "Read", "List", "Write"] }];
  writeFileSync(join(folder, "s3.json"), JSON.stringify({ identities }));
  const flags = {
    dir: folder,
    ip: "127.0.0.1",
    "ip.bind": "127.0.0.1",
    "master.telemetry": false,
    "master.peers": "none",
    "master.volumeSizeLimitMB": 1024,
    "volume.max": 32,
    "filer.localSocket": join(folder, "filer.sock"),
    s3: true,
    "s3.config": join(folder, "s3.json"),
    "s3.localSocket": join(folder, "s3.sock"),
    "s3.port.iceberg": 0,
  };
  for (const part of ["master", "volume", "filer", "s3"]) {
    flags[`${part}.port`] = await freePort();
    flags[`${part}.port.grpc`] = await freePort();
  }
  const args = ["-logdir", folder, "server", ...Object.entries(flags).map(([name, value]) => `-${name}=${value}`)];
  const weed = spawn(program("weed"), args, { cwd: folder, stdio: "ignore" });
  const ended = once(weed, "close");
  const gateway = await startGateway(flags["s3.port"]);
  writeFileSync(join(folder, "ca.pem"), gateway.ca);
  const env = { ...LOGIN, HOME: folder, AWS_ENDPOINT_URL: gateway.url, AWS_CA_BUNDLE: join(folder, "ca.pem") };
  const direct = `http://127.0.0.1:${flags["s3.port"]}`;
  const { client } = await connectS3({ ...LOGIN, AWS_ENDPOINT_URL: direct }, (path) => join(folder, path));

  async function stop() {
    gateway.close();
    weed.kill("SIGKILL");
    await ended;
    rmSync(folder, { recursive: true, force: true });
  }
  const patience = { timeout: 120_000, interval: 500 };
  try {
    await vi.waitFor(() => client.send(new CreateBucketCommand({ Bucket: BUCKET })), patience);
    await vi.waitFor(() => client.send(new PutObjectCommand({ Bucket: BUCKET, Key: "ready", Body: "x" })), patience);
  } catch (thrown) {
    await stop();
    throw thrown;
  }
  return { env, client, gateway, stop };
}

/** Speaks TLS with a private authority. `intercept` answers a request itself by returning true. */
async function startGateway(port: number) {
  const { ca, issue } = await testAuthority();
  const server = createServer(await issue("CN=gateway"), (incoming, outgoing) => {
    const { method, url: path, headers } = incoming;
    if (/x-amz-(sdk-)?checksum|x-amz-trailer|aws-chunked|STREAMING-/.test(JSON.stringify(headers))) {
      outgoing.writeHead(400).end("<Error><Code>XAmzContentSHA256Mismatch</Code></Error>");
    } else if (!gateway.intercept?.(incoming, outgoing)) {
      const onward = request({ host: "127.0.0.1", port, method, path, headers }, (reply) =>
        reply.pipe(outgoing.writeHead(reply.statusCode, reply.headers)),
      );
      incoming.on("error", () => onward.destroy()).pipe(onward.on("error", () => outgoing.destroy()));
    }
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const gateway = {
    ca,
    url: `https://127.0.0.1:${server.address().port}`,
    intercept: undefined,
    close: () => server.close().closeAllConnections(),
  };
  return gateway;
}
