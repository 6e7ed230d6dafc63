import { mkdirSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { once, sh } from '../projects/install.ts';
import { CACHE_VARIABLES } from '../projects/projects.ts';
import { JAVA, MAVEN_REPOSITORY } from './java.ts';
import { MOCHA } from './javascript.ts';
import { PYTEST } from './python.ts';

/** Does nothing once the pinned test runners are in place. */
export function installTestRunners() {
  once('test-runners', [MOCHA, PYTEST, JAVA.files['pom.xml']], (folder) => {
    writeFileSync(join(folder, 'package.json'), '{ "private": true }\n');
    sh(`npm install --ignore-scripts ${MOCHA}`, folder);
    sh(`python3 -m venv python && python/bin/pip install -q ${PYTEST}`, folder);
    // Maven downloads its plugins only as it needs them, so it has to run some tests.
    for (const [path, content] of Object.entries(JAVA.files)) {
      mkdirSync(dirname(join(folder, 'java', path)), { recursive: true });
      writeFileSync(join(folder, 'java', path), content);
    }
    sh(`mvn -q -Dmaven.repo.local='${MAVEN_REPOSITORY}' -Dmaven.test.failure.ignore test`, join(folder, 'java'));
  });
  // The sandbox lets a check write to these caches, but not make the folders above them.
  for (const cache of [CACHE_VARIABLES.GOCACHE, CACHE_VARIABLES.GOPATH, CACHE_VARIABLES.CARGO_HOME])
    mkdirSync(cache, { recursive: true });
}
