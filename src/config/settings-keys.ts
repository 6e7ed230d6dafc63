// FORWARD
export * from './settings-file.ts';
