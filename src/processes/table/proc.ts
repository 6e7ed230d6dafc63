// FORWARD
export * from '../process-table.ts';
