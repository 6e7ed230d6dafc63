import { existsSync, readdirSync, readlinkSync } from 'node:fs';
import { mkdir } from 'node:fs/promises';
import { delimiter, isAbsolute, join } from 'node:path';
import type { Environment } from '../../../core/settings.ts';
import { shellQuote } from '../../../core/text.ts';
import { resolveLinks } from '../../../processes/folders.ts';
import { findProgram } from '../../../processes/programs.ts';
import { writeWhole } from '../../files.ts';
import { redirectFolders } from '../environment.ts';
import type { PathMapping } from '../records.ts';
import { relocatePath } from '../relocate.ts';

// Some paths into the user's checkout are written in programs that are not copied. The scripts that are generated here
// send those programs to the worktree.

/**
 * Python imports `sitecustomize` at start-up, after the hooks of editable installs. It must load in Python 2 as well.
 */
const SITECUSTOMIZE = `# Written by errand. It makes Python import from this task's worktree what it would import from your checkout.
import os
import sys

MOVES = %MOVES%


def within(folder, path):
    return path == folder or path.startswith(folder + os.sep)


def relocate(path):
    real = os.path.realpath(path)
    if any(within(folder, real) for folder in KEPT):
        return path
    return next((to + real[len(source):] for source, to in MOVES if within(source, real)), path)


def find_in_folder(path):
    moved = relocate(path)
    if moved == path:
        raise ImportError
    for hook in sys.path_hooks:
        try:
            return hook(moved)
        except ImportError:
            pass
    return FileFinder(moved)


class EditableFinder(object):
    def __init__(self, finder):
        self.finder = finder

    def __getattr__(self, name):
        return getattr(self.finder, name)

    def find_spec(self, name, path=None, target=None):
        spec = self.finder.find_spec(name, path, target)
        if spec is None or not spec.has_location or relocate(spec.origin) == spec.origin:
            return spec
        origin = relocate(spec.origin)
        folders = spec.submodule_search_locations and [relocate(each) for each in spec.submodule_search_locations]
        return spec_from_file_location(name, origin, submodule_search_locations=folders) if os.path.exists(origin) else None


if sys.version_info >= (3, 5):
    from importlib.machinery import FileFinder
    from importlib.util import spec_from_file_location

    # This Python's own files may lie in the checkout, and so may the worktree.
    KEPT = [to for _, to in MOVES] + [
        prefix
        for prefix in map(os.path.realpath, [sys.prefix, sys.base_prefix])
        if not any(within(prefix, source) for source, _ in MOVES)
    ]
    sys.path_hooks.insert(0, find_in_folder)
    sys.path_importer_cache.clear()
    sys.meta_path[:] = [
        EditableFinder(finder) if "editable" in getattr(finder, "__module__", "") else finder for finder in sys.meta_path
    ]

    # This file hides any other of its name, which must still run.
    sys.path[:] = [each for each in sys.path if os.path.realpath(each) != os.path.dirname(os.path.realpath(__file__))]
    this_module = sys.modules.pop("sitecustomize")
    try:
        import sitecustomize
    except ImportError:
        sys.modules["sitecustomize"] = this_module
    sys.modules["_errand_sitecustomize"] = this_module
`;

/** Redirects the imports of every Python that the task starts, whether errand has found that Python or not. */
export async function redirectPython(worktree: string, checkouts: PathMapping[]): Promise<void> {
  const { PYTHONPATH: folder } = redirectFolders(worktree);
  await mkdir(folder, { recursive: true });
  const script = SITECUSTOMIZE.replace('%MOVES%', () => JSON.stringify(checkouts));
  await writeWhole(join(folder, 'sitecustomize.py'), script);
}

/** Redirects the commands on the PATH that are links into the checkout, such as those that `npm link` makes. */
export async function redirectCommands(worktree: string, checkouts: PathMapping[], env: Environment): Promise<void> {
  const { PATH: folder } = redirectFolders(worktree);
  for (const [name, link] of linksOnPath(env)) {
    const real = resolveLinks(link);
    const moved = relocatePath(real, checkouts);
    // The task may still have to build a package's command. Any other program that the worktree lacks is a tool, and
    // stays.
    const belongsToProject = existsSync(moved) || (moved !== real && isPackageLink(link));
    if (moved === real || !belongsToProject || findProgram(name, { env, cwd: '/' }) !== link) continue;
    await mkdir(folder, { recursive: true });
    await writeWhole(join(folder, name), `#!/bin/sh\nexec ${shellQuote(moved)} "$@"\n`, { mode: 0o755 });
  }
}

function linksOnPath({ PATH = '' }: Environment): [name: string, path: string][] {
  const folders = [...new Set(PATH.split(delimiter))].filter(
    (folder) => isAbsolute(folder) && existsSync(`${folder}/.`),
  );
  return folders.flatMap((folder) =>
    readdirSync(folder, { withFileTypes: true })
      // Inside a task, `errand` has to be the build that runs the task.
      .filter((entry) => entry.isSymbolicLink() && entry.name !== 'errand')
      .map(({ name }): [string, string] => [name, join(folder, name)]),
  );
}

function isPackageLink(link: string): boolean {
  return readlinkSync(link).includes('node_modules/');
}
