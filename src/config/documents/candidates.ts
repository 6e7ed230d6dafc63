// FORWARD
export * from '../output-schema.ts';
