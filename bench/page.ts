// `npm run bench:page` prints the table of docs/page.md: the page under a small load and a large one, in one run.
import { availableParallelism, cpus } from 'node:os';
import { setTimeout as sleep } from 'node:timers/promises';
import { serve } from '../test/http/serve.ts';
import { fillHistory } from '../test/support/history.ts';
import { startModel } from '../test/support/model.ts';
import { DESKTOP, launchBrowser } from '../test/web/browser.ts';
import { count, ms, table, times } from './lib/markdown.ts';
import { medians, onStage, percentile, timed } from './lib/stage.ts';

const LOADS = [
  { live: 50, past: 1000 },
  { live: 1000, past: 100_000 },
];
const ROUNDS = 3;
const WATCHED_MS = 10_000;
const SCROLLED_FRAMES = 200;
/** Far enough apart that each word is a mark of its own on the task's bar. */
const ENDLESS_ANSWER = { text: Array(2000).fill('word '), everyMs: 2000 };

const browser = await launchBrowser();
const columns = [];
try {
  for (const load of LOADS) {
    columns.push(await onStage(await startModel([ENDLESS_ANSWER]), (world) => measure(world, load)));
  }
} finally {
  await browser.close();
}

const [small, large] = columns;
const headings = LOADS.map(({ live, past }) => `${count(live)} live, ${count(past)} past`);
const rows = small.map(([name, value, show], index) => {
  const [, loaded] = large[index];
  return [name, show(value), show(loaded), times(loaded / value)];
});
console.log(`Measured on ${availableParallelism()} cores (${cpus()[0].model}), Chromium ${browser.version()}.\n`);
console.log(table(['', ...headings, 'Ratio'], rows));

async function measure(world, { live, past }) {
  await fillHistory(world.errandHome, past);
  const ui = await serve(world);
  const tasks = Array.from({ length: live }, (_, index) => ({ goal: `Review module ${index}` }));
  await ui.start({ tasks, concurrency: live });
  const page = await browser.newPage({ viewport: DESKTOP });
  page.setDefaultTimeout(300_000);
  const shown = (selector) => page.waitForFunction((wanted) => document.querySelector(wanted), selector);
  const load = (path, selector) => timed(() => page.goto(ui.url + path).then(() => shown(selector)));

  await page.goto(ui.link);
  await page.getByRole('link', { name: 'Now', exact: true }).click();
  await page.getByRole('button', { name: `${count(live)} Working` }).waitFor();
  const meters = await metersOf(page);
  const scrolling = () => meters.during(() => page.evaluate(scroll, SCROLLED_FRAMES));
  const watching = await meters.during(() => sleep(WATCHED_MS));
  const heapBytes = await meters.heapBytes();
  const nowFrames = await scrolling();
  const task = await page.locator('.row-link').first().getAttribute('href');
  const [openInbox, openNow, openTask, openHistory, search] = await medians(ROUNDS, [
    () => load('/', '.row'),
    () => load('/now', '.row'),
    () => load(task, '.transcript .prose'),
    () => load('/history', '.row'),
    () => load('/history?search=nowhere', '.empty'),
  ]);
  await load('/history', '.row');
  const historyFrames = await scrolling();
  await page.goto(`${ui.url}/now`);
  // The figures count only if the load held to the end.
  await page.getByRole('button', { name: `${count(live)} Working` }).waitFor();
  await page.close();

  return [
    ['Load the inbox', openInbox, ms],
    ['Load Now', openNow, ms],
    ['Load a task', openTask, ms],
    ['Load History', openHistory, ms],
    ['Load a search that matches nothing', search, ms],
    ...Object.entries({ Now: nowFrames, History: historyFrames }).flatMap(([view, { result, cpuMs }]) => [
      [`Scroll ${view}: CPU time a frame`, cpuMs / SCROLLED_FRAMES, ms],
      [`Scroll ${view}: a frame, 95th percentile`, percentile(result, 95), ms],
    ]),
    ['Watch Now: CPU time a second', (watching.cpuMs * 1000) / WATCHED_MS, ms],
    ["The page's heap", heapBytes, (bytes) => `${count(bytes / 2 ** 20)} MB`],
  ];
}

/** Reads the page's own meters. Its time is the main thread's CPU time, which other processes barely disturb. */
async function metersOf(page) {
  const devtools = await page.context().newCDPSession(page);
  await devtools.send('Performance.enable', { timeDomain: 'threadTicks' });
  const read = async (wanted) =>
    (await devtools.send('Performance.getMetrics')).metrics.find(({ name }) => name === wanted).value;
  return {
    async during(work) {
      const before = await read('TaskDuration');
      const result = await work();
      return { result, cpuMs: ((await read('TaskDuration')) - before) * 1000 };
    },
    heapBytes: () => devtools.send('HeapProfiler.collectGarbage').then(() => read('JSHeapUsedSize')),
  };
}

/** Runs in the page. Scrolls the list by 30 pixels a frame, turning at its ends, and gives the time of each frame. */
async function scroll(frames) {
  const list = document.querySelector('.long-list');
  const stamps = [];
  for (let step = 30; stamps.length <= frames; ) {
    stamps.push(await new Promise(requestAnimationFrame));
    const before = list.scrollTop;
    list.scrollTop += step;
    if (list.scrollTop === before) step = -step;
  }
  return stamps.slice(1).map((stamp, index) => stamp - stamps[index]);
}
