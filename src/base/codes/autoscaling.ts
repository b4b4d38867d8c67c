export const AUTOSCALING = {
  title: "Autoscaling",
  intro: "See [autoscaling](../tasks/autoscaling.md).",
  rows: [
    { codes: ["max-out-of-reach"], cause: "A quota or the server group would stop a pool below its `max`.", remedy: "Ask for more, lower `max`, or set `serverGroup: false`." },
    { codes: ["max-within-reach"], cause: "The quota and the server group can hold the pool's `max`.", remedy: "Nothing." },
    { codes: ["pool-not-autoscaled"], cause: "`scale` was given a pool with `replicas`.", remedy: "Edit the file, and apply." },
    { codes: ["size-out-of-bounds"], cause: "The pool would pass its `min` or `max`, or `--remove` names more machines than are to go.", remedy: "Ask for another size, or change the bounds in the file." },
    { codes: ["node-group-not-found"], cause: "The autoscaler named a group that the provider does not have.", remedy: "Nothing, if the file has just changed." },
  ],
} as const;
