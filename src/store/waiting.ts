// FORWARD
export * from './changes.ts';
