import { evidenceOf } from '../../core/checks/evidence.ts';
import { isCheckFile } from '../../core/checks/layouts.ts';
import type { TaskRecord } from '../../core/record.ts';
import { oneLine } from '../../core/text.ts';
import type { PieceOfWork } from '../../store/piece-of-work.ts';

/**
 * Why a piece's changes to its checks need a person's review, if they do. Such work lands only by its own id. Tests that
 * were changed after the check count too, since nobody has run the check with them as they were.
 */
export function checksToReview(piece: PieceOfWork, record: TaskRecord): string | undefined {
  const evidence = evidenceOf(record);
  const listOf = (files: string[]) => oneLine(files.join(', '), 300);
  if (evidence === 'changed_checks') {
    return `Its check passes only with its changes to ${listOf(record.verify?.changed_checks ?? [])}`;
  }
  const changed = evidence === 'unchecked' ? [] : (piece.attachment()?.changes?.sinceCheck.filter(isCheckFile) ?? []);
  return changed.length > 0 ? `${listOf(changed)} changed after its check` : undefined;
}
