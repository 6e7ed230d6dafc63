// Makes docs/page.png, from real tasks with a scripted model.
import { join } from 'node:path';
import { serve } from '../test/http/serve.ts';
import { startModel } from '../test/support/model.ts';
import { buildWorld, ROOT } from '../test/support/world.ts';
import { launchBrowser } from '../test/web/browser.ts';
import { buildScene, playScene, sceneScript } from '../test/web/scene.ts';

const WINDOW_SECONDS = 60;

const model = await startModel(sceneScript(WINDOW_SECONDS));
const world = buildWorld({ env: { ERRAND_MODEL: 'scripted', ERRAND_BASE_URL: `${model.url}/v1` } });
const browser = await launchBrowser();
try {
  await buildScene(world);
  const ui = await serve(world);
  await playScene(world, ui, WINDOW_SECONDS);
  const page = await browser.newPage({ viewport: { width: 1280, height: 640 } });
  await page.goto(ui.link);
  await page.getByRole('button', { name: '1 Stuck' }).waitFor({ timeout: 2000 * WINDOW_SECONDS });
  await page.waitForTimeout(5000);
  await page.screenshot({ path: join(ROOT, 'docs/page.png') });
} finally {
  await browser.close();
  await world.destroy();
  await model.close();
}
