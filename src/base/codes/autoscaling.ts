export const AUTOSCALING = {
  title: "Autoscaling",
  intro: "See [the autoscaler](autoscaler.md).",
  rows: [
    { codes: ["max-out-of-reach"], cause: "A quota or server group limit is below the pool's `max`." },
    { codes: ["max-within-reach"], cause: "The quotas allow the pool's `max`." },
    { codes: ["addon-awaits-machines"], cause: "An add-on's pod needs a machine that the autoscaler has asked for." },
    { codes: ["pool-not-autoscaled"], cause: "`scale` was given a pool with `replicas`." },
    { codes: ["size-out-of-bounds"], cause: "The size is outside `min` and `max`, or conflicts with `--remove`." },
    { codes: ["node-group-not-found"], cause: "The autoscaler asked for an unknown group, usually just after an edit." },
  ],
} as const;
