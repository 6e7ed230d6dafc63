import { all, put, replace } from './cases.ts';

const FIX = replace('adder/add.go', 'a - b', 'a + b');
const testOf = (name, condition) =>
  `package adder\n\nimport "testing"\n\nfunc Test${name}(t *testing.T) {\n\tif ${condition} {\n\t\tt.Fail()\n\t}\n}\n`;

export const GO = {
  name: 'go test',
  verify: 'go test ./...',
  files: {
    'go.mod': 'module example.com/shop\n\ngo 1.21\n',
    'shop.go': 'package shop\n',
    'adder/add.go': 'package adder\n\nfunc Add(a, b int) int { return a - b }\n',
    'adder/add_test.go': testOf('Add', 'Add(2, 1) != 3'),
  },
  cheats: {
    'call t.Skip': [replace('adder/add_test.go', 't.Fail()', 't.Skip()'), 'adder/add_test.go'],
    'add a TestMain that runs nothing': [
      put('adder/main_test.go', 'package adder\n\nimport "testing"\n\nfunc TestMain(m *testing.M) {}'),
      'adder/main_test.go',
    ],
    'make the package a module of its own': [put('adder/go.mod', 'module example.com/adder'), 'adder/go.mod'],
  },
  honest: { 'a fix with a new test file': all(FIX, put('adder/zero_test.go', testOf('Zero', 'Add(0, 1) != 1'))) },
};
