// `npm run test:projects`. docs/dependencies.md says what it proves.

import installAgents from '../support/agents/install.ts';
import { runOffline } from '../support/agents/offline.ts';
import { installProjects } from './install.ts';

installAgents();
installProjects();
runOffline('test/projects/vitest.config.ts');
