// Finds a project's usual test command, for `verify: auto`.
import { existsSync, readdirSync, readFileSync, statSync } from 'node:fs';
import { dirname, join, relative } from 'node:path';
import { packageScriptsIn } from '../core/checks/mixed-files.ts';
import { ErrandError } from '../core/errors.ts';
import { isJson } from '../core/json.ts';
import { shellQuote } from '../core/text.ts';

const AUTO = 'auto';

/** A command that the project itself spells out comes before the default of its language. */
const FINDERS = [packageScript, makeTarget, cargo, go, maven, gradle, python, testScript];

/**
 * Gives a check's command as it is, unless it is `auto`. Then this looks in the task's folder, and in the folders above
 * it up to the top of its repository.
 */
export function resolveCheck(command: string | undefined, cwd: string): string | undefined {
  if (command !== AUTO) return command;
  for (const folder of foldersOfProject(cwd)) {
    const found = FINDERS.map((find) => find(folder)).find(Boolean);
    if (found) return folder === cwd ? found : `cd ${shellQuote(relative(cwd, folder))} && ${found}`;
  }
  throw new ErrandError(
    'invalid_input',
    `verify: auto found no test command in ${cwd}. It knows a "test" script or make target, Cargo, Go, Maven, Gradle, ` +
      'pytest and test.sh. Give the command itself.',
  );
}

function foldersOfProject(cwd: string): string[] {
  const folders = [cwd];
  for (let folder = cwd; !existsSync(join(folder, '.git')); folder = dirname(folder)) {
    if (folder === dirname(folder)) return [cwd];
    folders.push(dirname(folder));
  }
  return folders;
}

function packageScript(folder: string): string | undefined {
  const manifest = textOf(folder, 'package.json');
  if (has(folder, 'package.json') && !isJson(manifest)) {
    throw new ErrandError(
      'invalid_input',
      `verify: auto cannot read ${join(folder, 'package.json')}: it is not valid JSON.`,
    );
  }
  const { test } = packageScriptsIn(manifest);
  // `npm init` writes a test script that only says that there are no tests.
  if (!test || test.includes('no test specified')) return undefined;
  const isLockedBy = (...names: string[]) => foldersOfProject(folder).some((each) => has(each, ...names));
  const declared = /"packageManager"\s*:\s*"(\w+)@/.exec(manifest)?.[1];
  if (declared === 'pnpm' || isLockedBy('pnpm-lock.yaml')) return 'pnpm test';
  if (declared === 'yarn' || isLockedBy('yarn.lock')) return 'yarn test';
  return declared === 'bun' || isLockedBy('bun.lock', 'bun.lockb') ? 'bun run test' : 'npm test';
}

function makeTarget(folder: string): string | undefined {
  const makefile = ['GNUmakefile', 'makefile', 'Makefile'].map((name) => textOf(folder, name)).join('\n');
  return /^test\s*:(?!=)/m.test(makefile) ? 'make test' : undefined;
}

function cargo(folder: string): string | undefined {
  if (!has(folder, 'Cargo.toml')) return undefined;
  return /^\[workspace\]/m.test(textOf(folder, 'Cargo.toml')) ? 'cargo test --workspace' : 'cargo test';
}

function go(folder: string): string | undefined {
  return has(folder, 'go.mod') ? 'go test ./...' : undefined;
}

function maven(folder: string): string | undefined {
  if (!has(folder, 'pom.xml')) return undefined;
  return has(folder, 'mvnw') ? './mvnw test' : 'mvn test';
}

function gradle(folder: string): string | undefined {
  if (!has(folder, 'build.gradle', 'build.gradle.kts', 'settings.gradle', 'settings.gradle.kts')) return undefined;
  return has(folder, 'gradlew') ? './gradlew test' : 'gradle test';
}

/** pytest also runs tests that were written for unittest, and fails if it finds none. */
function python(folder: string): string | undefined {
  const settings = ['pyproject.toml', 'setup.cfg', 'tox.ini'].map((name) => textOf(folder, name)).join('\n');
  const names = ['.', 'tests', 'test'].flatMap((name) => namesIn(join(folder, name)));
  const hasTests = names.some((name) => /^(test_.*|.*_test|conftest)\.py$|^pytest\.ini$/.test(name));
  if (!hasTests && !/^\[(tool[.:])?pytest/m.test(settings)) return undefined;
  const virtualenv = ['.venv', 'venv'].find((name) => has(folder, `${name}/bin/pytest`));
  if (virtualenv) return `${virtualenv}/bin/python -m pytest`;
  if (has(folder, 'uv.lock')) return 'uv run pytest';
  return has(folder, 'poetry.lock') ? 'poetry run pytest' : 'python3 -m pytest';
}

function testScript(folder: string): string | undefined {
  return has(folder, 'test.sh') ? './test.sh' : undefined;
}

function has(folder: string, ...names: string[]): boolean {
  return names.some((name) => existsSync(join(folder, name)));
}

function namesIn(folder: string): string[] {
  return existsSync(`${folder}/.`) ? readdirSync(folder) : [];
}

function textOf(folder: string, name: string): string {
  const file = join(folder, name);
  return statSync(file, { throwIfNoEntry: false })?.isFile() ? new TextDecoder().decode(readFileSync(file)) : '';
}
