// The program among its neighbours: a terminal, three shells, kubectl and OpenSSH.
import { execFile, execFileSync, spawn } from "node:child_process";
import { once } from "node:events";
import { chmodSync, readdirSync, symlinkSync } from "node:fs";
import { createServer } from "node:http";
import { promisify } from "node:util";
import ssh2 from "ssh2";
import { afterAll, expect, test, vi } from "vitest";
import { createSSHKey } from "../../src/bootstrap/openssh.ts";
import { runSSH } from "../../src/cli/ssh.ts";
import { openTunnel } from "../../src/net/tunnel.ts";
import { builtProgram } from "../support/build.ts";
import { newUser } from "../support/cli.ts";
import { debianProgram } from "../support/debian.ts";
import { program } from "../support/programs.ts";

const user = newUser();
symlinkSync(builtProgram(), user.path("davit"));
chmodSync(user.path("davit"), 0o755);
const env = { ...process.env, HOME: user.home, PATH: `${user.home}:${process.env.PATH}`, LANG: "C.UTF-8" };
const here = { env, cwd: user.home, encoding: "utf8" };

// A server of its own, on a socket in the test's folder.
const tmux = (...args) =>
  execFileSync(debianProgram("tmux"), ["-S", user.path("tmux"), "-f", "/dev/null", ...args], {
    ...here,
    stdio: "pipe",
  });
// Shells that are hung up on go on to write their history, into a folder that is being removed. So they are killed,
// and the server ends once the last of them has.
afterAll(async () => {
  for (const pid of tmux("list-panes", "-a", "-F", "#{pane_pid}").match(/\d+/g)) process.kill(Number(pid), "SIGKILL");
  await vi.waitFor(() => expect(() => tmux("has-session")).toThrow(), { timeout: 120_000 });
});
tmux("new-session", "-d", "-x", "80", "-y", "24", "sh");

const open = (...shell) => tmux("new-window", ...shell);
const type = (...keys) => tmux("send-keys", ...keys);
const screen = () => tmux("capture-pane", "-p", "-S", "-500");
const shown = (pattern) => vi.waitFor(() => expect(screen()).toMatch(pattern), { timeout: 120_000, interval: 100 });

test("a newcomer runs init and apply, stops it, goes on, and is told how to use the cluster", async () => {
  open("bash", "--norc");
  type("davit init --sandbox", "Enter");
  for (const question of [/Cluster name/, /Image/, /Flavor/, /Control-plane machines/]) {
    await shown(question);
    type("Enter");
  }
  await shown(/davit apply cluster.yaml --sandbox\n.*[$#]/);

  type("davit apply cluster.yaml --sandbox", "Enter");
  await shown(/Change dev\?/);
  type("yes", "Enter");
  await shown(/✓ create network/);
  type("C-c");
  await shown(/Run the same command again.*\n.*[$#]/);

  type("davit apply cluster.yaml --sandbox --yes", "Enter");
  await shown(/kubectl get nodes\n.*[$#]/);
  // Ctrl-C makes the terminal drop pending output, so only the second run is judged.
  expect(screen().split("--yes")[1], "what is left of the live list").not.toMatch(/[⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏]/);
});

test("following those last lines, real kubectl lists the nodes", async () => {
  execFileSync("davit", ["kubeconfig", "dev", "--exec", "--merge", "--sandbox"], { ...here, stdio: "pipe" });
  const sandbox = spawn("davit", ["sandbox"], here);
  try {
    await once(sandbox.stdout, "data");
    // The network guard does not bind kubectl, so first make sure that it will go through the sandbox.
    const kubectl = async (...args) => (await promisify(execFile)(program("kubectl"), args, here)).stdout;
    expect(await kubectl("config", "view", "--minify")).toMatch(/proxy-url: http:\/\/127\.0\.0\.1:/);
    expect((await kubectl("get", "nodes")).match(/ Ready /g)).toHaveLength(5);
  } finally {
    sandbox.kill("SIGINT");
    await once(sandbox, "close");
  }
});

test.each([
  ["bash", ["--norc"], "source <(davit completion bash)"],
  ["zsh", ["-f"], "autoload compinit; compinit -u; source <(davit completion zsh)"],
  ["fish", ["--no-config"], "davit completion fish | source"],
])("%s completes commands, flags, choices and files", async (shell, flags, setup) => {
  user.file("unique.yaml", "");
  open(debianProgram(shell), ...flags);
  type(`${setup}; echo set''up`, "Enter");
  await shown(/setup/);
  for (const [typed, completed] of [
    ["davit app", /davit apply/],
    ["--unt", /apply --until/],
    ["prer", /--until prerequisites/],
    ["uniq", /prerequisites unique\.yaml/],
  ]) {
    type("--", typed, "Tab");
    await shown(completed);
  }
});

test("ssh logs in only to the pinned host, passes on the output and exit code, and leaves no key behind", async () => {
  debianProgram("ssh", "openssh-client");
  const [key, hostKey] = [createSSHKey("davit"), createSSHKey("host")];
  const machine = new ssh2.Server({ hostKeys: [hostKey.private.reveal()] }, (client) => {
    client.on("error", () => {});
    client.on("authentication", (attempt) => {
      const known =
        attempt.username === "davit" && attempt.key?.data.equals(ssh2.utils.parseKey(key.public).getPublicSSH());
      return known ? attempt.accept() : attempt.reject(["publickey"]);
    });
    client.on("session", (accept) =>
      accept().on("exec", (start, _, { command }) => {
        const channel = start();
        channel.write(`ran ${command}`);
        channel.exit(7);
        channel.end();
      }),
    );
  });
  // Machines listen on port 22, so a proxy stands in front of this one.
  const proxy = createServer().on("connect", (_, socket) => {
    socket.write("HTTP/1.1 200 OK\r\n\r\n");
    machine.injectSocket(socket);
  });
  await once(proxy.listen(0, "127.0.0.1"), "listening");
  vi.stubEnv("TMPDIR", user.home);
  const route = { proxy: `http://127.0.0.1:${proxy.address().port}` };
  const access = { user: "davit", privateKey: key.private, openTunnel: () => openTunnel(route, "127.0.0.1", 22) };
  const pinning = (pin) =>
    runSSH({ flags: { json: true }, host: { env } }, { ...access, hostKey: pin.public }, ["-x", "uptime"]);
  const endings = await Promise.all([hostKey, key].map(pinning)).finally(() => proxy.close());
  vi.unstubAllEnvs();
  expect(endings).toEqual([
    { exitCode: 7, stdout: "ran -x uptime" },
    { exitCode: 255, stdout: "" },
  ]);
  expect(readdirSync(user.home).filter((name) => name.startsWith("davit-ssh-"))).toEqual([]);
});
