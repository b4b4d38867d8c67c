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
      codes: ["snapshot-refused"],
      cause: "The new machine did not take the snapshot.",
      remedy: "Read `davit logs`, and restore again.",
    },
  ],
} as const;
