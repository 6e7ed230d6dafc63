import { execFileSync } from 'node:child_process';
import { existsSync, mkdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { CACHE_VARIABLES, FOLDER, NODE_TOOLS, PROJECTS, PYTHON_TOOLS } from './projects.ts';

const GIT = 'git -c user.name=test -c user.email=test@example.com -c commit.gpgSign=false';

/** Does nothing for what is already installed as it is described. */
export function installProjects(names = Object.keys(PROJECTS)) {
  once('tools', [PYTHON_TOOLS, NODE_TOOLS], (folder) => {
    writeFileSync(join(folder, 'package.json'), '{ "private": true }\n');
    sh(`npm install --ignore-scripts --no-bin-links ${NODE_TOOLS.join(' ')}`, folder);
    sh(`python3 -m venv python && python/bin/pip install -q ${PYTHON_TOOLS.join(' ')}`, folder);
  });
  for (const name of names) {
    const { download, files, install } = PROJECTS[name];
    once(name, [download, files, install], (folder) => {
      if (download) sh(download, folder);
      for (const [path, content] of Object.entries(files)) {
        mkdirSync(dirname(join(folder, path)), { recursive: true });
        writeFileSync(join(folder, path), content);
      }
      sh(`git init -q -b main && git add -A && ${GIT} commit -qm Start`, folder);
      sh(install, folder);
      // Lock files are committed. A virtualenv is not, whether the project ignores it or not.
      const rest = 'git ls-files -z -m -o --exclude-standard -x .venv -x /env | xargs -0r git add --';
      sh(`${rest} && ${GIT} commit -qm Install --allow-empty && git tag installed`, folder);
    });
  }
}

export function once(name, description, install) {
  const [folder, stamp] = [join(FOLDER, name), join(FOLDER, `${name}.installed`)];
  if (existsSync(stamp) && readFileSync(stamp, 'utf8') === JSON.stringify(description)) return;
  console.error(`Installing ${name} into .cache/projects`);
  rmSync(folder, { recursive: true, force: true });
  mkdirSync(folder, { recursive: true });
  install(folder);
  writeFileSync(stamp, JSON.stringify(description));
}

export function sh(command, cwd) {
  // `npm run` hands down its own settings and PATH, and an activated virtualenv would be installed into.
  const inherited = Object.entries(process.env).filter(
    ([name]) => !/^(npm_(?!config_registry)|VIRTUAL_ENV$)/.test(name),
  );
  const env = {
    ...Object.fromEntries(inherited),
    ...CACHE_VARIABLES,
    npm_config_audit: 'false',
    npm_config_fund: 'false',
  };
  try {
    execFileSync('sh', ['-c', command], { cwd, env, stdio: 'pipe', maxBuffer: 1 << 28 });
  } catch (error) {
    throw new Error(`In ${cwd}, this failed: ${command}\n${error.stdout}${error.stderr}`);
  }
}
