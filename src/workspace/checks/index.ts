// What the runner needs in order to run a check on other files than a task's own. It is slow to load.

export { type CheckedFolder, type EarlierWork, noteStartingFiles, openCheckedFolder } from './checked-folder.ts';
export { type Comparison, compareWithStart, type FileSet, startingFileSet } from './comparison.ts';
export { type CheckCopy, makeCopy } from './copy.ts';
export { candidatesForProtection, globsThatMatchNothing, protectionOf } from './protection.ts';
