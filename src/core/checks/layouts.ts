// Which files of a project belong to its checks, by the usual layouts of JavaScript, Python, Go, Rust and Java.
// mixed-files.ts has the files that hold both a part of the checks and something else.

const TEST_FOLDER =
  /^(__)?(tests?|specs?|e2e|cypress|fixtures?|snapshots?|golden|test[-_]?(data|fixtures|utils|helpers|support)|(unit|integration|functional)[-_]?tests?)(__)?$|^__mocks__$|^\.mvn$/i;

const TEST_FILE = [
  /(^tests?([._-].*)?|[._-]tests?|\.(\w+-)?(test|spec)(\..+)?)\.[cm]?[jt]sx?$/,
  /^(tests?|test_.+|.+_tests?)\.(py|rs|c|cc|cpp|rb|php)$|_test\.go$|_spec\.rb$/,
  /(^|[._-])tests?([._-].*)?\.(sh|bash)$|\.bats$/,
  /(^Test[A-Z]\w*|\w(Tests?|IT|TestCase|Spec))\.(java|kt|groovy|scala)$/,
  /^(setupTests|testSetup)\./,
  /^(run[-_]?)?(checks?|ci|verify)\.(sh|bash)$/,
  /\.(snap|ambr|golden|expected)$|^expected([._-].*)?\.(txt|json|csv|out)$/,
];

const RUNNER_SETTINGS = [
  /^(jest|vitest|ava|karma|playwright|cypress|nyc|c8)\.(conf|config|setup|workspace)\b/,
  /^\.(mocharc|nycrc|c8rc|taprc|npmrc|yarnrc)\b|^(bunfig\.toml|mocha\.opts)$/,
  /^(conftest|noxfile)\.py$|^\.?(pytest\.(ini|toml)|tox\.(ini|toml)|coveragerc)$/,
  // Python runs these as it starts, or takes them for the test runner.
  /^(sitecustomize|usercustomize|pytest|unittest)\.py$|\.pth$/,
  /^(nextest\.toml|junit-platform\.properties|testng\.xml|mvnw|gradlew)$/,
  /^((GNU)?[Mm]akefile|\.?[Jj]ustfile|Taskfile\.ya?ml)$/,
  // A check is often a linter or a type checker.
  /^(tsconfig(\..+)?\.json|eslint\.config\..+|biome\.jsonc?|\.(eslintrc|eslintignore|flake8|golangci)\b.*)$/,
  /^\.?(mypy\.ini|ruff\.toml|clippy\.toml|pyrightconfig\.json)$/,
];

const RUNNER_SETTINGS_BY_PATH = /(^|\/)(\.cargo\/config(\.toml)?|(pytest|unittest)\/__(main|init)__\.py|src\/it\/.+)$/;

/** Whether the whole file is a test, a fixture or a test runner's settings. The path starts at the task's folder. */
export function isCheckFile(path: string): boolean {
  // In a Java project, the folders below these are packages, and `spec` or `test` is an ordinary name for a package.
  if (/(^|\/)src\/main\/(java|kotlin|groovy|scala|resources)\//.test(path)) return false;
  return isCheckByName(path) || path.split('/').some((name) => TEST_FOLDER.test(name));
}

/** As `isCheckFile`, but lying in a folder of tests is not enough. Tests often write their output there. */
export function isCheckByName(path: string): boolean {
  const name = path.slice(path.lastIndexOf('/') + 1);
  return [...TEST_FILE, ...RUNNER_SETTINGS].some((pattern) => pattern.test(name)) || RUNNER_SETTINGS_BY_PATH.test(path);
}
