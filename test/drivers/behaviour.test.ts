import { describe, vi } from 'vitest';
import { describeBehaviour } from '../support/agents/behaviour/index.ts';
import { transcriptCase } from '../support/agents/behaviour/liveness.ts';
import { FAKES } from '../support/agents/fakes.ts';

vi.setConfig({ maxConcurrency: 12 });

const { gemini, ...drivers } = FAKES;

describeBehaviour(drivers);

// The ACP driver reads a transcript only for a program that it knows.
describe.concurrent('gemini', () => transcriptCase(gemini));
