// Makes docs/page.png and docs/now.png, from real tasks with a scripted model.
import { join } from 'node:path';
import { serve } from '../test/http/serve.ts';
import { startModel } from '../test/support/model.ts';
import { buildWorld, ROOT } from '../test/support/world.ts';
import { launchBrowser } from '../test/web/browser.ts';
import { buildShop, NIGHT_SCRIPT, runNight, TASKS } from '../test/web/night.ts';
import { buildScene, playScene, sceneScript } from '../test/web/scene.ts';

const WINDOW_SECONDS = 60;

const browser = await launchBrowser();
try {
  await photograph('page.png', NIGHT_SCRIPT, buildShop, async (page, ui) => {
    await runNight(ui);
    await page.getByRole('link', { name: TASKS.cart.goal }).click();
    await page.getByRole('button', { name: 'Land 4' }).waitFor();
    await page.getByText('item.price * item.quantity').waitFor();
    await page.locator('.live-count').waitFor({ state: 'detached' });
  });
  await photograph('now.png', sceneScript(WINDOW_SECONDS), buildScene, async (page, ui, world) => {
    await playScene(world, ui, WINDOW_SECONDS);
    await page.getByRole('link', { name: 'Now', exact: true }).click();
    await page.getByRole('button', { name: '1 Stuck' }).waitFor({ timeout: 2000 * WINDOW_SECONDS });
    await page.waitForTimeout(5000);
  });
} finally {
  await browser.close();
}

async function photograph(name, script, build, play) {
  const model = await startModel(script);
  const world = buildWorld({
    programs: ['bwrap'],
    env: { ERRAND_MODEL: 'scripted', ERRAND_BASE_URL: `${model.url}/v1` },
  });
  try {
    await build(world);
    const ui = await serve(world);
    const page = await browser.newPage({ viewport: { width: 1280, height: 720 } });
    await page.goto(ui.link);
    await play(page, ui, world);
    await page.mouse.move(0, 0);
    await page.screenshot({ path: join(ROOT, 'docs', name) });
    await page.close();
  } finally {
    await world.destroy();
    await model.close();
  }
}
