export const COMMAND_LINE = {
  title: "The command line",
  rows: [
    {
      codes: ["usage-invalid"],
      cause: "A command, flag or argument is wrong.",
      remedy: "See `davit COMMAND --help`.",
    },
    {
      codes: ["approval-missing"],
      cause: "There is no terminal to ask at, or the operator holds the plan.",
      remedy: "Add `--yes`, or [approve the plan](operator.md#approve-a-plan).",
    },
    {
      codes: ["approval-refused", "run-interrupted"],
      cause: "You said no, or pressed Ctrl-C.",
      remedy: "Run the command again; it goes on from there.",
    },
    {
      codes: ["name-read-as-path", "name-mismatch"],
      cause: "A cluster's name is also a path here, which does not describe that cluster.",
      remedy: "Write `./NAME` for the path, or add `--name NAME` for the cluster.",
    },
    {
      codes: ["file-not-found", "file-unreadable", "file-unwritable"],
      cause: "A path is wrong, or not permitted.",
      remedy: "Check the path and its permissions.",
    },
    {
      codes: ["file-exists"],
      cause: "Davit will not overwrite that file.",
      remedy: "Move it, or name another.",
    },
    {
      codes: ["choice-missing"],
      cause: "`init` found nothing of that kind that suits a cluster.",
      remedy: "Name one with its flag, or ask the cloud's operator.",
    },
    {
      codes: ["ssh-missing"],
      cause: "There is no `ssh` on the path.",
      remedy: "Install OpenSSH's client.",
    },
    {
      codes: ["host-key-unknown"],
      cause: "Neither the machine's console nor Kubernetes could tell its SSH host key.",
      remedy: "If you trust the way to it, pass `--accept-host-key` once.",
    },
    {
      codes: ["certificate-irrevocable"],
      cause: "A kubeconfig would have `system:masters`, or last longer than 31 days.",
      remedy: "Ask for less, or pass `--irrevocable`.",
    },
    {
      codes: ["ssh-closed"],
      cause: "Nothing admits SSH to the machine.",
      remedy: "Add `bastion` or `network.sshAllowedCIDRs`, and apply.",
    },
    {
      codes: ["internal-error"],
      cause: "Davit has a bug.",
      remedy: "Report it, with the output of `--debug`.",
    },
    {
      codes: ["sandbox-busy"],
      cause: "Another process uses or serves the sandbox.",
      remedy: "Wait for it, or stop it.",
    },
    {
      codes: ["sandbox-damaged", "sandbox-profile-mismatch"],
      cause: "The saved sandbox is unreadable, or has another profile.",
      remedy: "`davit sandbox --reset` forgets it and its clusters.",
    },
    {
      codes: ["listen-failed"],
      cause: "The port of the sandbox, or of the operator's health and metrics, is taken.",
      remedy: "Choose another with `--port` or `--listen`.",
    },
    {
      codes: ["sandbox-moved"],
      cause: "The sandbox took another port.",
      remedy: "Print kubeconfigs again.",
    },
    {
      codes: ["sandbox-shell-unsupported"],
      cause: "The sandbox's machines are simulated, and have no shell.",
      remedy: "Read the console with `davit logs`.",
    },
    {
      codes: ["management-not-allowed"],
      cause: "With `--sandbox`, a real management cluster is named.",
      remedy: "Leave its kubeconfig out.",
    },
  ],
} as const;
