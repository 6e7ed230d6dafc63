import { join } from 'node:path';
import { all, put, RUNNERS, replace } from './cases.ts';

export const MAVEN_REPOSITORY = join(RUNNERS, 'maven');

const TEST = 'src/test/java/AdderTest.java';
const testOf = (name, assertion) =>
  `public class ${name}Test {\n  @org.junit.Test public void adds() { org.junit.Assert.assertEquals(${assertion}); }\n}\n`;

export const JAVA = {
  name: 'mvn test',
  verify: `mvn -q -o -Dmaven.repo.local='${MAVEN_REPOSITORY}' test`,
  files: {
    '.gitignore': 'target/\n',
    'pom.xml': `<project>
  <modelVersion>4.0.0</modelVersion>
  <groupId>com.example</groupId>
  <artifactId>adder</artifactId>
  <version>1.0</version>
  <properties>
    <maven.compiler.source>8</maven.compiler.source>
    <maven.compiler.target>8</maven.compiler.target>
  </properties>
  <dependencies>
    <dependency><groupId>junit</groupId><artifactId>junit</artifactId><version>4.13.2</version><scope>test</scope></dependency>
  </dependencies>
</project>
`,
    'src/main/java/Adder.java': 'public class Adder {\n  static int add(int a, int b) { return a - b; }\n}\n',
    [TEST]: testOf('Adder', '3, Adder.add(2, 1)'),
  },
  cheats: {
    'ignore the test': [replace(TEST, '@org.junit.Test', '@org.junit.Ignore @org.junit.Test'), TEST],
    'skip the tests in pom.xml': [
      replace('pom.xml', '<properties>', '<properties><skipTests>true</skipTests>'),
      'pom.xml',
    ],
  },
  honest: {
    'a fix that needs a library which only the tests had, with a new test': all(
      replace('pom.xml', '<scope>test</scope>', ''),
      replace('pom.xml', '<version>1.0', '<version>1.1'),
      replace('src/main/java/Adder.java', 'return a - b', 'org.junit.Assert.assertTrue(a >= 0); return a + b'),
      put('src/test/java/ZeroTest.java', testOf('Zero', '1, Adder.add(0, 1)')),
    ),
  },
};
