import { expect, test } from 'vitest';
import { isCheckFile } from '../../src/core/checks/layouts.ts';
import { restorerFor } from '../../src/core/checks/mixed-files.ts';
import { scriptCallsOf } from '../../src/core/checks/scripts.ts';

test.for([
  ['./test.sh --fast', ['././test.sh']],
  ['CI=1 timeout 60s bash -eu "my scripts/ci.sh" 2>&1 && echo ok', ['./my scripts/ci.sh']],
  ['(cd api && uv run python -X dev check.py); node -r dotenv/config t.js', ['./api/check.py', './t.js']],
  ["sh -c 'cd web && npm run -s unit'", ['./web: unit']],
  ['npm t && npm test --prefix api && pnpm -C web lint', ['.: test', './api: test', './web: lint']],
  ['./greet.sh | grep hello', []],
  ['test $(node cli.js) = 3 && node cli.js > out && diff out want', []],
  ['./a.sh >/dev/null && (./b.sh) && ./c.sh > log 2>&1', ['././a.sh', '././b.sh', '././c.sh']],
  ['node server.js & curl localhost', []],
  ['node --test test/a.js && python -m pytest a.py && python -c "import a" && grep ok a.txt', []],
])('the scripts of %s', ([command, expected]) => {
  const shown = (call) => (call.file ? `${call.folder}/${call.file}` : `${call.folder}: ${call.packageScript}`);
  expect(scriptCallsOf(command).map(shown)).toEqual(expected);
});

test('tests, fixtures and settings are told from code', () => {
  const checks = `src/a.test.ts src/a.spec.jsx src/__tests__/a.js src/__mocks__/fs.js src/__snapshots__/a.snap test.js
    jest.config.cjs packages/a/vitest.config.mts .mocharc.yml tests/data.csv pkg/test_a.py pkg/a_test.py conftest.py
    tox.ini a/a_test.go a/testdata/in.txt tests/it.rs src/tests.rs .cargo/config.toml src/test/resources/a.xml
    app/src/integrationTest/kotlin/A.kt .mvn/maven.config Makefile src/main/a.test.js a.e2e-spec.ts`.split(/\s+/);
  const code = `src/latest.js src/contest.py src/testing.py src/inspect.go src/attestation.rs src/specification.ts
    src/main/java/spec/Test.java src/main/java/ABTest.java README.md package-lock.json go.sum src/check.ts
    src/openapi-spec.js pod_spec.go src/spec.rs ab_test_report.py`.split(/\s+/);
  expect(checks.filter((path) => !isCheckFile(path))).toEqual([]);
  expect(code.filter(isCheckFile)).toEqual([]);
});

const GRADLE = "dependencies {\n  implementation 'a:a:1'\n}\ntest { useJUnitPlatform() }\n";
const POM = '<project><properties><a.version>1</a.version></properties><dependencies>a</dependencies></project>';

test.for([
  ['package.json', '{"scripts":{"test":"t"}}', '\ufeff{"dependencies":{"a":"1"},"scripts":{"lint":"l","test":"t"}}'],
  [
    'pyproject.toml',
    '[project]\nv = 1\n[tool.pytest]\na = 1',
    '[project]\r\nv = 2\r\n[tool.pytest]\na = 1\n[tool.uv]\n',
  ],
  ['Cargo.toml', '[lib]\ntest = true\n', '[lib]\ntest = true\n[dependencies]\na = "1"\n'],
  ['a.rs', 'fn a() {}\n#[test]\nfn t() {}\n', '// #[test]\nfn a() { b(\'{\', r#"#[test]"#) }\n#[test]\nfn t() {}\n'],
  ['pom.xml', POM, POM.replace('>1<', '>2<').replace('>a<', '>b<')],
  ['pom.xml', POM, POM.replace('<dep', '<dependencyManagement><dependencies/></dependencyManagement><dep')],
  ['go.work', 'go 1.21\nuse ./a\n', 'go 1.22\nuse (\n./a\n./b\n)\n'],
  ['build.gradle', GRADLE, GRADLE.replace('a:1', 'a:2')],
])('an edit of %s that leaves its checks alone is kept whole', ([path, before, after]) => {
  expect(restorerFor(path)(before, after)).toBe(after);
});

test.for([
  ['package.json', '{"scripts":{"t":"a"}}', '{"name":"KEPT","jest":{"CHEAT":1},"scripts":{"t":"a","pret":"CHEAT"}}'],
  ['pyproject.toml', '[project]\n', '[project]\nKEPT = 1\n[tool]\npytest.ini_options.addopts = "CHEAT"\n'],
  ['pyproject.toml', '[project]\n', '[project]\nKEPT = 1\n[ tool."pytest".ini_options ]\naddopts = "CHEAT"\n'],
  ['setup.cfg', '', '[metadata]\nname = KEPT\n[tool:pytest]\naddopts = CHEAT\n'],
  ['Cargo.toml', '[workspace]\n', '[workspace]\ndefault-members = [\n"CHEAT"]\n[workspace.dependencies]\nKEPT = "1"\n'],
  ['a.rs', '#[tokio::test]\nfn t() {}', 'fn KEPT() {}\n#[CHEAT]\n#[tokio::test]\nfn t() {}'],
  ['a.rs', '#[test]\nfn t() {}', '#![cfg(not(any(test, CHEAT)))]\nfn KEPT() {}\n#[test]\nfn t() {}'],
  ['pom.xml', POM, POM.replace('>1<', '>KEPT<').replace('</project>', '<build>CHEAT</build></project>')],
  [
    'pom.xml',
    POM.replace('</project>', '<build><version>3</version></build></project>'),
    POM.replace('>a<', '>KEPT<').replace('</project>', '<build><version>CHEAT</version></build></project>'),
  ],
  ['pnpm-workspace.yaml', 'packages: [KEPT]', "packages: [KEPT, '!CHEAT']"],
  ['package.json', '{"workspaces":["KEPT"]}', '{"workspaces":["CHEAT"]}'],
  [
    'a.rs',
    'impl A {\n#[cfg(test)]\nfn KEPT() {}\n}',
    'impl A {\n#[cfg(test)]\nfn KEPT() {}\n}\n#[test]\nfn CHEAT() {}',
  ],
  ['build.gradle.kts', GRADLE, `${GRADLE.replace('a:1', 'KEPT')}tasks.test { CHEAT }\n`],
])('of %s, only the part that belongs to the checks is put back', ([path, before, after]) => {
  const restored = restorerFor(path)(before, after);
  expect(restored).toContain('KEPT');
  expect(restored).not.toContain('CHEAT');
});
