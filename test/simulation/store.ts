/** A store that spares the disk. */
export function memoryStore() {
  const clusters = new Map();
  const entriesOf = (id) => clusters.get(id) ?? clusters.set(id, new Map()).get(id);
  return {
    location: "memory",
    read: async (id, entry) => entriesOf(id).get(entry),
    write: async (id, entry, data) => void entriesOf(id).set(entry, data),
    remove: async (id, entry) => void entriesOf(id).delete(entry),
    entries: async (id) => [...entriesOf(id).keys()].sort(),
    clusterIDs: async () => [...clusters.keys()].filter((id) => entriesOf(id).size > 0).sort(),
  };
}

/** The ids of the clusters whose keys are in a store. */
export async function recordsIn(store) {
  const ids = await store.clusterIDs();
  const records = await Promise.all(ids.map((id) => store.read(id, "record.json")));
  return ids.filter((_, index) => records[index]);
}

export async function copyOf(store) {
  const copy = memoryStore();
  for (const id of await store.clusterIDs())
    for (const entry of await store.entries(id)) await copy.write(id, entry, await store.read(id, entry));
  return copy;
}
