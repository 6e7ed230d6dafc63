import { join } from 'node:path';
import { expect } from 'vitest';
import { resolveCheck } from '../../src/config/test-command.ts';
import { test } from '../support/test.ts';

const PACKAGE = { 'package.json': '{ "scripts": { "test": "vitest run" } }' };

test.for([
  ['npm test', { 'package.json': `\ufeff${PACKAGE['package.json']}\r\n` }],
  ['pnpm test', { ...PACKAGE, 'pnpm-lock.yaml': '' }],
  ['yarn test', { 'package.json': '{ "packageManager": "yarn@4.0.0", "scripts": { "test": "jest" } }' }],
  ['make test', { Makefile: 'all:\r\ntest: all\r\n', 'go.mod': '' }],
  ['go test ./...', { 'go.mod': '', 'package.json': '{ "scripts": { "test": "echo Error: no test specified" } }' }],
  ['cargo test --workspace', { 'Cargo.toml': '[workspace]\n' }],
  ['./mvnw test', { 'pom.xml': '', mvnw: '' }],
  ['gradle test', { 'build.gradle.kts': '' }],
  ['python3 -m pytest', { 'tests/test_a.py': '' }],
  ['.venv/bin/python -m pytest', { 'pyproject.toml': '[tool.pytest.ini_options]', '.venv/bin/pytest': '' }],
  ['uv run pytest', { 'a_test.py': '', 'uv.lock': '' }],
])('auto finds %s', ([command, files], { world }) => {
  for (const [path, content] of Object.entries(files)) world.write(path, content);
  expect(resolveCheck('auto', world.cwd)).toBe(command);
});

test('auto takes the nearest project, and never looks above the repository', ({ world }) => {
  world.repository({ ...PACKAGE, 'src/deep/a.js': '', 'api/go.mod': '' });
  expect(resolveCheck('auto', join(world.cwd, 'api'))).toBe('go test ./...');
  expect(resolveCheck('auto', join(world.cwd, 'src/deep'))).toBe("cd '../..' && npm test");
  expect(() => resolveCheck('auto', world.repository({}, 'inner'))).toThrow('found no test command');
});
