import installAgents from '../support/agents/install.ts';
import { runOffline } from '../support/agents/offline.ts';

installAgents();
runOffline('test/agents/vitest.config.ts');
