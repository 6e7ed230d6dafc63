/** Whether `path` is `folder` or lies below it. Both are absolute and free of symlinks. */
export function isWithin(folder: string, path: string): boolean {
  return path === folder || path.startsWith(folder.endsWith('/') ? folder : `${folder}/`);
}
