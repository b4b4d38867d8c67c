import { execFile } from "node:child_process";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";

const DAVIT = fileURLToPath(new URL("../dist/davit.js", import.meta.url));
const REPORT = 'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';

/** Runs the built command as users do, and says what it cost: seconds, seconds of CPU, and megabytes at the peak. */
export async function davit(args, env, build = DAVIT, nodeFlags = []) {
  const start = performance.now();
  const argv = [...nodeFlags, "--import", REPORT, build, ...args, "--json"];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, argv, { env, maxBuffer: 2 ** 28 });
  const [warning] = /^.*MaxListenersExceededWarning.*$/m.exec(stderr) ?? [];
  if (warning) throw new Error(warning);
  const { userCPUTime, systemCPUTime, maxRSS } = JSON.parse(stderr.trim().split("\n").at(-1));
  return {
    result: JSON.parse(stdout),
    seconds: (performance.now() - start) / 1000,
    cpu: (userCPUTime + systemCPUTime) / 1e6,
    megabytes: (maxRSS * 1024) / 1e6,
  };
}
