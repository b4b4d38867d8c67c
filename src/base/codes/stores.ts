export const STORES = {
  title: "Stores and backups",
  intro:
    "See [stores](stores.md). Davit never repairs or replaces a record that it cannot read, and other clusters are not affected.",
  rows: [
    {
      codes: ["keys-missing", "keys-mismatch"],
      cause: "This store has no keys for the cluster, or other ones.",
      remedy: "Point `--state` at the right store, or `davit restore --keys-only`.",
    },
    {
      codes: ["store-invalid", "store-name-invalid", "store-same"],
      cause: "The store's URL or a name in it is wrong, or a move goes nowhere.",
      remedy: "Give a folder, `swift://CONTAINER/PREFIX` or `kubernetes://NAMESPACE`.",
    },
    {
      codes: ["store-unreadable", "store-unwritable"],
      cause: "The disk is full or read-only, or a permission or the namespace is missing.",
      remedy: "Mend what the message names, and run again.",
    },
    {
      codes: ["store-damaged"],
      cause: "An entry is cut short, edited or has lost a part.",
      remedy: "Put back a copy, or `record.json` from a backup.",
    },
    {
      codes: ["store-too-new"],
      cause: "A later release wrote it.",
      remedy: "Upgrade Davit.",
    },
    {
      codes: ["store-stale"],
      cause: "The cluster was changed through another copy of the store.",
      remedy: "Use the current copy, or [catch up](stores.md#an-older-copy).",
    },
    {
      codes: ["content-not-applied"],
      cause: "A `contentFrom` file was edited, and the record is too old to hold what was applied.",
      remedy: "Put the file back, or apply it first.",
    },
    {
      codes: ["store-conflict"],
      cause: "The store has other keys, or another entry, under that name.",
      remedy: "Find out which is right, and move the other away.",
    },
    {
      codes: ["store-key-missing", "store-key-mismatch"],
      cause: "The store's age key is not given, or is another one.",
      remedy: "Check `DAVIT_STATE_KEY` or `DAVIT_STATE_KEY_FILE`.",
    },
    {
      codes: ["backup-key-in-store"],
      cause: "The backup's only key lies beside it.",
      remedy: "Save it with `--identity-out`, or set `backup.recipients`.",
    },
    {
      codes: ["backup-not-found"],
      cause: "The store has no such backup.",
      remedy: "Name an entry or a file with `--from`.",
    },
    {
      codes: ["backup-key-mismatch", "backup-damaged"],
      cause: "No given key opens the backup, or it is not whole.",
      remedy: "Give a recipient's key with `--identity`, or use an earlier backup.",
    },
    {
      codes: ["backup-mismatch"],
      cause: "The backup is of another cluster.",
      remedy: "Use one of this cluster's.",
    },
    {
      codes: ["backup-not-taken"],
      cause: "The backup that comes before a change failed, or the API was silent.",
      remedy: "Fix what the message names. `--no-backup` goes on without one.",
    },
    {
      codes: ["backup-overdue"],
      cause: "The newest backup is older than `backup.every` allows.",
      remedy: "Run `davit apply` or `davit backup` on a schedule.",
    },
    {
      codes: ["backups-kept"],
      cause: "A destroyed cluster's backups stay in the store, with their key.",
      remedy: "`davit restore` brings the cluster back, and `davit backups purge` deletes them.",
    },
    {
      codes: ["backups-in-use"],
      cause: "The store still has the cluster's record, so its backups cannot be purged.",
      remedy: "Destroy the cluster first, or lower `backup.keep`.",
    },
    {
      codes: ["original-may-run"],
      cause: "The cluster of this backup is in another project or region, and is not known to be gone.",
      remedy: "Destroy it or stop its servers. Then restore with `--original-is-gone`.",
    },
    {
      codes: ["restored-elsewhere"],
      cause: "The cluster comes back in another project or region than the backup's.",
      remedy: "Check `--cloud`. The data of its volumes does not come along.",
    },
    {
      codes: ["restore-unfinished"],
      cause: "A restore was cut off while the old control plane stood by.",
      remedy: "Restore again, or delete the new server and repair.",
    },
    {
      codes: ["restore-undone"],
      cause: "The new machine failed, so the old control plane was started again.",
      remedy: "Fix what the error names, or choose another backup.",
    },
    {
      codes: ["addons-not-restored"],
      cause: "The restore could not bring Davit's own add-ons and their credential up to date.",
      remedy: "Run `davit apply` with the cluster's file.",
    },
    {
      codes: ["keys-exposed"],
      cause: "Davit 0.1.0 made the cluster, and put its keys in user data.",
      remedy: "See [clusters of 0.1.0](security.md#clusters-of-010).",
    },
    {
      codes: ["snapshot-refused"],
      cause: "The new machine did not take the snapshot.",
      remedy: "Read `davit logs`, and restore again.",
    },
  ],
} as const;
