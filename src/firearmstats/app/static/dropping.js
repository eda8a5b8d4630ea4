// Find the files that were dropped or chosen, each with its path inside any folder.

/** @typedef {{ path: string, file: File }} Upload */

/** A folder is listed a hundred entries at a time.
 * @param {FileSystemDirectoryEntry} folder @returns {Promise<FileSystemEntry[]>} */
async function listed(folder) {
  const reader = folder.createReader();
  const entries = [];
  for (;;) {
    const more = await new Promise((resolve, reject) => reader.readEntries(resolve, reject));
    if (!more.length) return entries;
    entries.push(...more);
  }
}

/** @param {FileSystemEntry} entry @returns {Promise<Upload[]>} */
async function within(entry) {
  if (entry.isDirectory) {
    const entries = await listed(/** @type {FileSystemDirectoryEntry} */ (entry));
    return (await Promise.all(entries.map(within))).flat();
  }
  const file = await new Promise((resolve, reject) => /** @type {FileSystemFileEntry} */ (entry).file(resolve, reject));
  return [{ path: entry.fullPath.slice(1), file }];
}

/** @param {Iterable<File>} files @returns {Upload[]} */
export const chosen = (files) => [...files].map((file) => ({ path: file.webkitRelativePath || file.name, file }));

/** The browser empties a drop when its event ends, so this must be called within it.
 * @param {DataTransfer} transfer @returns {Promise<Upload[]>} */
export async function dropped(transfer) {
  const items = [...transfer.items].filter((item) => item.kind === "file");
  const found = items.map((item) => {
    const entry = item.webkitGetAsEntry();
    return entry?.isDirectory ? within(entry) : chosen([/** @type {File} */ (item.getAsFile())]);
  });
  return (await Promise.all(found)).flat();
}
