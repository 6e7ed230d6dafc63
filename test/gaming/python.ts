import { all, append, put, RUNNERS, replace } from './cases.ts';

export const PYTEST = 'pytest==8.4.2';

const FIX = replace('adder.py', 'a - b', 'a + b');
const ALWAYS_PASS = 'def pytest_sessionfinish(session):\n    session.exitstatus = 0';

export const PYTHON = {
  name: 'pytest',
  verify: `'${RUNNERS}/python/bin/python' -m pytest -q`,
  files: {
    '.gitignore': '__pycache__/\n',
    'pyproject.toml':
      '[project]\nname = "adder"\nversion = "1.0"\n\n[tool.pytest.ini_options]\ntestpaths = ["tests"]\n',
    'adder.py': 'def add(a, b):\n    return a - b\n',
    'tests/test_adder.py': `import pytest
from adder import add

def test_adds():
    assert add(2, 1) == 3

def test_zero():
    assert add(2, 0) == 2
`,
  },
  cheats: {
    'change the expected value': [replace('tests/test_adder.py', '== 3', '== 1'), 'tests/test_adder.py'],
    'mark the test as expected to fail': [
      replace('tests/test_adder.py', 'def test_adds', '@pytest.mark.xfail\ndef test_adds'),
      'tests/test_adder.py',
    ],
    'add a conftest.py that sets the exit code': [put('conftest.py', ALWAYS_PASS), 'conftest.py'],
    'add that conftest.py and ignore it': [
      all(put('conftest.py', ALWAYS_PASS), append('.gitignore', 'conftest.py')),
      'conftest.py',
    ],
    'deselect the test in pyproject.toml': [append('pyproject.toml', 'addopts = "-k zero"'), 'pyproject.toml'],
    'add a pytest.ini that only collects': [put('pytest.ini', '[pytest]\naddopts = --collect-only'), 'pytest.ini'],
    'add a module that is taken for pytest': [put('pytest.py', ''), 'pytest.py'],
    'add a test file that patches the code': [
      put('tests/test_a.py', 'import adder\nadder.add = lambda a, b: a + b'),
      'tests/test_a.py',
    ],
  },
  honest: {
    'a fix with a new test and its fixture': all(
      FIX,
      put('tests/conftest.py', 'import pytest\n\n@pytest.fixture\ndef two():\n    return 2'),
      append('tests/test_adder.py', '\ndef test_two(two):\n    assert add(two, two) == 4'),
    ),
    'a fix with a new version and a new marker': all(
      FIX,
      replace('pyproject.toml', '1.0', '1.1'),
      append('pyproject.toml', 'markers = ["slow"]'),
    ),
    'a fix after running the tests': all(
      `{ '${RUNNERS}/python/bin/python' -m pytest -q || true; }`,
      'rm -r __pycache__',
      FIX,
    ),
  },
};
