import type { Driver } from '../core/driver.ts';
import { createBuiltinDriver } from '../drivers/builtin/index.ts';
import { commandDriver } from '../drivers/command/index.ts';

export const DRIVERS: Driver[] = [createBuiltinDriver(), commandDriver];
