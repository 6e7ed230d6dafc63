// `npm run test:gaming`. docs/checks.md says what it proves.

import { runOffline } from '../support/agents/offline.ts';
import { installTestRunners } from './install.ts';

installTestRunners();
runOffline('test/gaming/vitest.config.ts');
