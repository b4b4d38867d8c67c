/** Signal 0 only asks. `foreign` is a process of another user's. */
export function probeProcess(pid: number): "running" | "foreign" | "gone" {
  try {
    process.kill(pid, 0);
    return "running";
  } catch (thrown) {
    return (thrown as NodeJS.ErrnoException).code === "ESRCH" ? "gone" : "foreign";
  }
}
