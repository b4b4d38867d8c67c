// The provider as its pod runs it, and grpcurl as the autoscaler.
import { execFile, spawn } from "node:child_process";
import { once } from "node:events";
import { mkdirSync, writeFileSync } from "node:fs";
import { join, resolve } from "node:path";
import { promisify } from "node:util";
import { filesOf } from "./autoscaler.ts";
import { program } from "./programs.ts";

const SERVICE = "clusterautoscaler.cloudprovider.v1.externalgrpc.CloudProvider";

function writeSecrets(objects, folder) {
  for (const part of ["config", "provider", "program"]) {
    mkdirSync(join(folder, part), { recursive: true });
    for (const [name, content] of Object.entries(filesOf(objects, part)))
      writeFileSync(join(folder, part, name), content);
  }
}

function clientOf(folder, port) {
  const identity = (part) => ["-cert", join(folder, part, "tls.crt"), "-key", join(folder, part, "tls.key")];
  async function call(method, request = {}, who = identity("config")) {
    const schema = ["-import-path", resolve("src/autoscaler"), "-proto", "protocol.proto", "-emit-defaults"];
    const tls = ["-cacert", join(folder, "config/ca.crt"), "-servername", "localhost", "-connect-timeout", "3", ...who];
    const argv = [...schema, ...tls, "-d", JSON.stringify(request), `127.0.0.1:${port}`, `${SERVICE}/${method}`];
    const { stdout } = await promisify(execFile)(program("grpcurl"), argv, { maxBuffer: 2 ** 26 });
    return JSON.parse(stdout);
  }
  return { call, identity };
}

/** For a provider that runs in its pod, and is forwarded to `port`. */
export function providerClient(secrets, folder, port) {
  writeSecrets(secrets, folder);
  return clientOf(folder, port);
}

/** `objects` are the add-on's. Only the kubeconfig is not the pod's, whose server no test can reach. */
export async function startProviderProcess(objects, folder, kubeconfig, nodeFlags = []) {
  writeSecrets(objects, folder);
  writeFileSync(join(folder, "provider/kubeconfig"), kubeconfig);
  const { containers } = objects.find(
    ({ kind, metadata }) => kind === "Deployment" && metadata.name === "davit-autoscaler",
  ).spec.template.spec;
  const { command, args } = containers.find(({ name }) => name === "provider");
  const words = [...command.slice(1), ...args].map((word) =>
    word.replace("/etc/davit-autoscaler-", `${folder}/`).replace(/^0\.0\.0\.0:\d+/, "127.0.0.1:0"),
  );
  const child = spawn(process.execPath, [...nodeFlags, ...words], {
    env: { TMPDIR: folder },
    stdio: ["ignore", "pipe", "pipe"],
  });
  const ended = once(child, "close");
  let log = "";
  const port = await new Promise((found, failed) => {
    for (const stream of [child.stdout, child.stderr]) {
      stream.on("data", (chunk) => {
        log += chunk;
        const [, said] = /on port (\d+)/.exec(log) ?? [];
        if (said) found(said);
      });
    }
    void ended.then(() => failed(new Error(`The provider ended:\n${log}`)));
  });

  return {
    pid: child.pid,
    ...clientOf(folder, port),
    log: () => log,
    async stop(signal = "SIGTERM") {
      child.kill(signal);
      return (await ended)[0];
    },
  };
}
