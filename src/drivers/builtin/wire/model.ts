// FORWARD
export * from '../api/model.ts';
