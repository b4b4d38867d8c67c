export const ADOPTION = {
  title: "Adopting a Cluster API cluster",
  intro: "See [adopt a cluster](../tasks/adopt.md).",
  rows: [
    { codes: ["adoption-unsupported"], cause: "The cluster has something that Davit cannot take over." },
    { codes: ["adoption-unsettled"], cause: "Cluster API is creating or deleting machines, or a machine is unhealthy." },
    { codes: ["adoption-conflict"], cause: "The name or a resource belongs to another cluster, or the management cluster holds another cluster of that name." },
    { codes: ["adoption-interrupted"], cause: "`adopt` or `--undo` was interrupted, so only some resources are marked." },
    { codes: ["adoption-unfinished"], cause: "Cluster API's objects are still in the management cluster, paused." },
    { codes: ["adoption-irreversible"], cause: "A machine or resource from Cluster API has gone, or its objects are being deleted." },
    { codes: ["adoption-differs", "adoption-leaves"], cause: "The plan names what Davit will do differently, and what stays yours." },
    { codes: ["objects-reapplied"], cause: "Flux, Argo CD, Helm or another controller applies Cluster API's objects, and could undo the pause or bring them back." },
    { codes: ["cluster-file-kept"], cause: "The cluster file exists, so `adopt` uses it unchanged." },
    { codes: ["machines-adopted"], cause: "Davit cannot log in to machines that Cluster API created, so any change replaces them." },
    { codes: ["secrets-unencrypted"], cause: "An adopted cluster stores Secrets as Cluster API left them." },
  ],
} as const;
