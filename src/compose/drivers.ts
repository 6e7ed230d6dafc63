import type { Driver } from '../core/driver.ts';
import { acpDriver } from '../drivers/acp/index.ts';
import { createBuiltinDriver } from '../drivers/builtin/index.ts';
import { claudeDriver } from '../drivers/claude/index.ts';
import { codexDriver } from '../drivers/codex/index.ts';
import { commandDriver } from '../drivers/command/index.ts';
import { remoteDriver } from '../drivers/remote/index.ts';

export const DRIVERS: Driver[] = [
  createBuiltinDriver(),
  claudeDriver,
  codexDriver,
  acpDriver,
  commandDriver,
  remoteDriver,
];
