// FORWARD
export * from './modified-files.ts';
