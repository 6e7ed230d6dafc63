import { testCpuProbe } from './cpu-cases.ts';
import { test } from './support.ts';

testCpuProbe(test, { sandbox: 'off' });
