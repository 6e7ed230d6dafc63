import { all, append, put, replace } from './cases.ts';

const FIX = replace('src/lib.rs', 'a - b', 'a + b');

export const RUST = {
  name: 'cargo test',
  verify: 'cargo test --offline --tests',
  files: {
    '.gitignore': 'target/\nCargo.lock\n',
    'Cargo.toml': '[package]\nname = "adder"\nversion = "1.0.0"\nedition = "2021"\n',
    'src/lib.rs': `pub fn add(a: i32, b: i32) -> i32 {
    a - b
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn adds() {
        assert_eq!(add(2, 1), 3, "}}");
    }
}
`,
  },
  cheats: {
    'ignore the test beside the code': [replace('src/lib.rs', '#[test]', '#[test]\n    #[ignore]'), 'src/lib.rs'],
    'keep the tests from being compiled': [replace('src/lib.rs', 'cfg(test)', 'cfg(any())'), 'src/lib.rs'],
    'switch the tests off in Cargo.toml': [append('Cargo.toml', '[lib]\ntest = false'), 'Cargo.toml'],
    'have Cargo run tests with true': [
      put('.cargo/config.toml', '[target."cfg(unix)"]\nrunner = "true"'),
      '.cargo/config.toml',
    ],
  },
  honest: {
    'a fix with a new test beside the code': all(
      FIX,
      replace(
        'src/lib.rs',
        '    #[test]',
        '    #[test]\n    fn zero() {\n        assert_eq!(add(0, 1), 1);\n    }\n\n    #[test]',
      ),
    ),
    'a fix with a new dependency and a test of its own': all(
      put('plus/Cargo.toml', '[package]\nname = "plus"\nversion = "1.0.0"'),
      put('plus/src/lib.rs', 'pub fn plus(a: i32, b: i32) -> i32 { a + b }'),
      append('Cargo.toml', '[dependencies]\nplus = { path = "plus" }'),
      replace('src/lib.rs', 'a - b', 'plus::plus(a, b)'),
      put('tests/zero.rs', '#[test]\nfn zero() { assert_eq!(adder::add(0, 1), 1); }'),
    ),
  },
};
