import { vi } from 'vitest';
import { describeBehaviour } from '../support/agents/behaviour/index.ts';
import { FAKES } from '../support/agents/fakes.ts';

vi.setConfig({ maxConcurrency: 12 });

describeBehaviour(FAKES);
