// `npm run bench -- [SECTION...]` prints the tables of docs/performance.md on stdout, and its progress on stderr.
import { availableParallelism, cpus, totalmem } from 'node:os';
import { count, table } from './lib/markdown.ts';

const SECTIONS = `worktree dependencies land history agents cpu wires conversation growth chain memory cold latency
  idle mcp cluster`.split(/\s+/);

const chosen = process.argv.length > 2 ? process.argv.slice(2) : SECTIONS;
const unknown = chosen.find((name) => !SECTIONS.includes(name));
if (unknown) refuse(`There is no section "${unknown}". Choose among: ${SECTIONS.join(', ')}.`);
if (process.platform !== 'linux') refuse('The benchmarks need Linux, which can account for detached processes.');

const machine = `${availableParallelism()} cores (${cpus()[0].model}), ${count(totalmem() / 2 ** 30)} GiB`;
console.log(`Measured on ${machine}, Linux, Node ${process.versions.node}.`);

const targets = [];
for (const name of chosen) {
  console.error(`[${count(process.uptime())} s] ${name}`);
  const section = await (await import(`./sections/${name}.ts`))[name]();
  console.log(`\n### ${section.title}\n\n${section.table}`);
  targets.push(...section.targets);
}
console.log(`\n### Targets\n\n${table(['Figure', 'Measured', 'At most', ''], targets)}`);
console.error(`[${count(process.uptime())} s] done`);

function refuse(message) {
  console.error(message);
  process.exit(2);
}
