// Takes every value from user data that might open something, and tries it on the test's own cluster.
import { createPrivateKey, createPublicKey, X509Certificate } from "node:crypto";
import ssh2 from "ssh2";
import { expect } from "vitest";
import { Secret } from "../../src/base/secret.ts";
import { connectCluster } from "../../src/cluster/connection.ts";
import { withContext } from "../../src/cluster/context.ts";
import { observeApplied } from "../../src/cluster/existing.ts";
import { identify } from "../../src/cluster/identity.ts";
import { Transport } from "../../src/kubernetes/transport.ts";
import { unpack } from "./bootstrap.ts";

const pems = (text, label) =>
  text.match(new RegExp(`-----BEGIN [A-Z ]*${label}-----.*?-----END [A-Z ]*-----`, "gs")) ?? [];

const publicOf = (key) => createPublicKey(key).export({ type: "spki", format: "pem" });

function leavesOf(value) {
  if (value instanceof Secret || typeof value !== "object") return [value];
  return Object.values(value ?? {}).flatMap(leavesOf);
}

function valuesIn(encoded) {
  const { config, files } = unpack(encoded);
  const decoded = files.flatMap(({ encoding, content }) => (encoding ? `${Buffer.from(content, "base64")}` : []));
  const text = [...leavesOf(config), ...decoded].join("\n");
  const tokens = [...new Set(text.match(/\b[a-z0-9]{6}\.[a-z0-9]{16}\b/g))];
  return { text, tokens, keys: pems(text, "PRIVATE KEY"), certificates: pems(text, "CERTIFICATE") };
}

async function statusFor(access, path) {
  const transport = new Transport(access, new AbortController().signal);
  try {
    const { statusCode, body } = await transport.send({ method: "GET", path });
    await body.dump();
    return statusCode;
  } finally {
    await transport.close();
  }
}

/** `servers` is user data by name, and `planted` has the file's own secrets. Says what opened, and what was tried. */
export function tryUserData(name, options, servers, planted = []) {
  return withContext(name, options, async (context) => {
    const observed = await observeApplied(context, await identify(context));
    const { keys, credentials } = observed.record;
    const { server, route } = await connectCluster(context, observed);
    const api = { server, route, ca: keys.ca.public, serverName: "kubernetes" };
    const authorities = [keys.ca, keys.etcdCA, keys.frontProxyCA].map((each) => new X509Certificate(each.public));
    const stored = leavesOf([keys, credentials]).flatMap((each) => (each instanceof Secret ? each.reveal() : []));
    const storedKeys = stored.filter((each) => each.includes("BEGIN PRIVATE")).map(publicOf);
    const [opened, tried] = [[], new Set()];
    function note(machine, what, opens) {
      tried.add(what);
      if (opens) opened.push(`${machine}: ${what}`);
    }

    for (const [machine, encoded] of Object.entries(servers)) {
      const { text, tokens, keys: found, certificates } = valuesIn(encoded);
      note(
        machine,
        "text",
        [...stored, ...planted].some((secret) => text.includes(secret.trim())),
      );
      for (const token of tokens)
        note(machine, "token", (await statusFor({ ...api, token: async () => token }, "/api/v1/nodes")) !== 401);
      for (const key of found) {
        note(machine, "key", storedKeys.includes(publicOf(key)));
        const asHost = ssh2.utils.parseKey(createPrivateKey(key).export({ type: "sec1", format: "pem" }));
        if (route.bastion)
          note(machine, "host key", route.bastion.hostKey.includes(asHost.getPublicSSH().toString("base64")));
        for (const certificate of certificates) {
          const own = new X509Certificate(certificate);
          if (!own.checkPrivateKey(createPrivateKey(key))) continue;
          const status = await statusFor({ ...api, certificate, key: new Secret(key) }, "/api/v1/nodes");
          note(machine, "certificate", status !== 401 || authorities.some(({ publicKey }) => own.verify(publicKey)));
        }
      }
    }
    return { opened, tried: [...tried].sort() };
  });
}

/** In the lab, as each server's cloud-init received it. An API server remembers a good token for ten seconds. */
export async function expectSpentOnNodes(name, options, servers, planted = []) {
  const { eventually, LAB, run } = await import("./lab.ts");
  // cloud-init unpacks what comes from the metadata service, and not what comes from a config drive.
  const asSent = "gzip -cdf /var/lib/cloud/instance/user-data.txt | gzip | base64 -w0";
  const read = ({ id }) => run(LAB, ["shell", id, "bash", "-o", "pipefail", "-c", asSent]);
  const userData = Object.fromEntries(await Promise.all(servers.map(async (each) => [each.name, await read(each)])));
  const tried = expect.arrayContaining(["certificate", "key", "token"]);
  await eventually(() => tryUserData(name, options, userData, planted), 1).toEqual({ opened: [], tried });
}
