// FORWARD
export * from '../processes/folders.ts';
