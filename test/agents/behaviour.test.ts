import { describeBehaviour } from '../support/agents/behaviour/index.ts';
import { REAL_AGENTS } from '../support/agents/real.ts';

describeBehaviour(REAL_AGENTS);
