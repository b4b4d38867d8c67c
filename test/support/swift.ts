import { execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { existsSync, mkdirSync, mkdtempSync, rmSync, writeFileSync } from "node:fs";
import { tmpdir, userInfo } from "node:os";
import { join } from "node:path";
import { setTimeout } from "node:timers/promises";
import { apt } from "./debian.ts";
import { freePort } from "./ports.ts";

const PYTHON = "/usr/bin/python3";
const SERVERS = ["account", "container", "object"];

/** What `swift-NAME-server` does, without the settings in /etc/swift. */
const LAUNCH = `
import sys
from swift.common import utils, wsgi
utils.HASH_PATH_SUFFIX = b"test"
sys.exit(wsgi.run_wsgi(sys.argv[1], sys.argv[2], verbose=True))`;

/** Debian enables a service when it installs it, so Swift comes as the library alone, and memcached is unpacked aside. */
function install() {
  const home = join(process.env.DAVIT_TEST_TOOLS || join(tmpdir(), "davit-test-tools"), "swift");
  const memcached = join(home, "usr", "bin", "memcached");
  if (!existsSync(memcached) || !existsSync("/usr/lib/python3/dist-packages/swift")) {
    mkdirSync(home, { recursive: true });
    apt(["update"]);
    apt(["install", "--no-install-recommends", "python3-swift", "python3-pastedeploy", "libevent-2.1-7", "libsasl2-2"]);
    apt(["download", "memcached"], home);
    execFileSync("sh", ["-ec", 'for package in *.deb; do dpkg-deb -x "$package" .; done'], { cwd: home });
  }
  return memcached;
}

/** Real Swift from Debian's packages on loopback, with one replica, and tempauth in Keystone's place. */
export async function startSwift() {
  const memcached = install();
  const folder = mkdtempSync(join(tmpdir(), "davit-swift-"));
  const { username } = userInfo();
  const children = [];
  let log = "";

  function run(program: string, ...args: string[]) {
    const child = spawn(program, args, { stdio: ["ignore", "pipe", "pipe"] });
    for (const stream of [child.stdout, child.stderr]) stream.on("data", (chunk) => (log = (log + chunk).slice(-4000)));
    children.push({ child, ended: once(child, "close") });
  }

  function serve(server: string, port: number, sections: string) {
    const file = join(folder, `${server}.conf`);
    const defaults = { bind_ip: "127.0.0.1", bind_port: port, workers: 0, user: username, log_level: "ERROR" };
    const storage = { swift_dir: folder, devices: folder, mount_check: false, fallocate_reserve: 0 };
    const lines = Object.entries({ ...defaults, ...storage }).map(([key, value]) => `${key} = ${value}\n`);
    writeFileSync(file, `[DEFAULT]\n${lines.join("")}[app:${server}-server]\nuse = egg:swift#${server}\n${sections}`);
    run(PYTHON, "-c", LAUNCH, file, `${server}-server`);
  }

  async function stop() {
    for (const { child } of children) child.kill("SIGKILL");
    await Promise.all(children.map(({ ended }) => ended));
    rmSync(folder, { recursive: true, force: true });
  }

  const [cachePort, proxyPort, ...ports] = await Promise.all(Array.from({ length: 5 }, freePort));
  const rings = `
from swift.common.ring import RingBuilder
for server, port in zip(${JSON.stringify(SERVERS)}, ${JSON.stringify(ports)}):
    ring = RingBuilder(2, 1, 1)
    ring.add_dev(dict(region=1, zone=1, ip="127.0.0.1", port=port, device="disk", weight=1))
    ring.rebalance()
    ring.get_ring().save(server + ".ring.gz")`;
  mkdirSync(join(folder, "disk"));
  execFileSync(PYTHON, ["-c", rings], { cwd: folder });

  run(memcached, "-l", "127.0.0.1", "-p", String(cachePort), "-U", "0", "-u", username);
  for (const [index, server] of SERVERS.entries())
    serve(server, ports[index], `[pipeline:main]\npipeline = ${server}-server\n`);
  const proxy = [
    "account_autocreate = true",
    "[pipeline:main]\npipeline = cache auth proxy-server",
    `[filter:cache]\nuse = egg:swift#memcache\nmemcache_servers = 127.0.0.1:${cachePort}`,
    "[filter:auth]\nuse = egg:swift#tempauth\nuser_test_tester = testing .admin\n",
  ];
  serve("proxy", proxyPort, proxy.join("\n"));

  const answer = (port: number, path: string, headers = {}) =>
    fetch(`http://127.0.0.1:${port}${path}`, { headers }).catch(() => undefined);
  while (children.every(({ child }) => child.exitCode === null)) {
    const login = await answer(proxyPort, "/auth/v1.0", { "x-auth-user": "test:tester", "x-auth-key": "testing" });
    if (login?.ok && (await Promise.all(ports.map((port) => answer(port, "/")))).every(Boolean)) {
      return { url: login.headers.get("x-storage-url"), token: login.headers.get("x-auth-token"), stop };
    }
    await setTimeout(300);
  }
  await stop();
  throw new Error(`Swift did not start:\n${log}`);
}
