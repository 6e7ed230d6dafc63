// FORWARD
export * from './edit-file.ts';
