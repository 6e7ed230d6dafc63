// Rewrites the parts of the manual and of the library's types that follow from the settings table.

import { writeFileSync } from 'node:fs';
import { generatedFiles } from './settings-text.js';

for (const { path, text } of generatedFiles()) writeFileSync(path, text);
