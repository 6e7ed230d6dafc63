import { once } from 'node:events';
import { createServer } from 'node:http';
import { expect, onTestFinished } from 'vitest';
import { addProjects } from '../support/projects.ts';
import { open, openNow, region, row, test, textOf } from './page.ts';

/** A server at another origin, which records every request that reaches it. */
async function startElsewhere() {
  const visits = [];
  const server = createServer((request, response) => {
    visits.push(request.url);
    response.end('<title>Elsewhere</title>');
  });
  await once(server.listen(0, '127.0.0.1'), 'listening');
  onTestFinished(() => server.close().closeAllConnections());
  return { url: `http://127.0.0.1:${server.address().port}`, visits };
}

test("agents' text stays text wherever it is shown, and loads nothing", async ({ page, world, model }) => {
  const { url, visits } = await startElsewhere();
  const tag = `<img src=${url}/tag onerror=alert(1)>`;
  const html = [
    tag,
    '<script>alert(2)</script>',
    `<iframe src="${url}/frame"></iframe>`,
    `<style>@import "${url}/style";</style>`,
    `<meta http-equiv="refresh" content="0; url=${url}/refresh">`,
    '<svg onload=alert(3)></svg>',
  ];
  const markdown = [
    `![pixel](${url}/pixel) ![own](/api/tasks) [docs](${url}/docs) \u001b[31mred\u001b[0m`,
    '[run](javascript:alert(4)) [data](data:text/html,x) [home](/history) [near](//127.0.0.1/) <javascript:alert(5)>',
    '# A heading\n\n- [x] ticked\n\nA note[^1]\n\n[^1]: Its text',
  ];
  const answer = [...html, ...markdown].join('\n\n');
  const calls = [
    { tool: 'write_file', args: { path: '<b>.html', content: `${tag}\u202e\n` } },
    { tool: 'terminal', args: { command: 'cat *.html' } },
  ];
  await model({
    onerror: [{ think: tag, text: answer, calls }, answer],
    Nest: `${'>'.repeat(20_000)} deep`,
    Wonder: `QUESTION: ${tag}`,
  });
  const { Shop } = await addProjects(world, { Shop: { agents: { Main: { description: tag } } } });
  world.repository({}, Shop);
  const ui = await openNow(page, world);
  await ui.outcome(await ui.start({ goal: tag, context: answer, cwd: Shop, verify: 'cat *.html' }));
  const made = 'img, script, iframe, style, meta, .prose input, [onload], [onerror]';
  const isAllText = async () => expect(await page.locator(`:is(main, aside) :is(${made})`).count()).toBe(0);

  await textOf(page.getByRole('complementary')).toContain(tag);
  await textOf(row(page, tag)).toContain('Completed');
  await isAllText();
  await row(page, tag).click();
  await textOf(region(page, 'Transcript')).toContain('Completed.');
  for (const folded of await page.locator('.folded summary').all()) await folded.click();
  for (const part of ['Report', 'Context', 'Transcript']) await textOf(region(page, part)).toContain(html.join(' '));
  await textOf(region(page, 'Check')).toContain(tag);
  await textOf(region(page, 'Files')).toMatch(/<b>\.html .*alert\(1\)>\S*202e/i);
  await textOf(region(page, 'Report')).toContain('[image: pixel] [image: own] docs red run data home near');
  await isAllText();
  const links = region(page, 'Report').getByRole('link');
  expect(await links.evaluateAll((all) => all.map(({ href, rel, target }) => [href, rel, target]))).toEqual(
    ['tag', 'pixel', 'docs'].map((path) => [`${url}/${path}`, 'noopener noreferrer', '_blank']),
  );

  await page.goto(`${ui.url}/tasks/${await ui.start({ goal: 'Nest' })}`);
  await textOf(region(page, 'Report')).toContain('deep');

  await ui.start({ goal: 'Wonder' });
  await page.getByRole('link', { name: 'Inbox' }).click();
  for (const part of ['.item', '.inbox-pane']) await textOf(page.locator(part)).toContain(tag);
  await isAllText();
  expect(visits).toEqual([]);
});

test("if markup did get in, the page's policy would neither run it nor load it", async ({ browser, world }) => {
  const { url, visits } = await startElsewhere();
  const page = await browser.newPage();
  await open(page, world);
  const refused = await page.evaluate(async (elsewhere) => {
    const attempts = {
      markup: async () => Object.assign(document.body, { innerHTML: '<p>In</p>' }),
      script: async () => Object.assign(document.createElement('script'), { text: 'alert(1)' }),
      image: () => Object.assign(new Image(), { src: elsewhere }).decode(),
      request: () => fetch(elsewhere, { mode: 'no-cors' }),
    };
    const results = await Promise.allSettled(Object.values(attempts).map((attempt) => attempt()));
    return Object.keys(attempts).filter((_, index) => results[index].status === 'rejected');
  }, url);
  expect(refused).toEqual(['markup', 'script', 'image', 'request']);
  expect(visits).toEqual([]);
});
