import { startActions } from "../files/actions";
import { startActivity } from "../files/activity";
import { startDragging } from "../files/drag";
import { startFolder } from "../files/folder";
import { startFileKeys } from "../files/keys";
import { startSelection } from "../files/selection";

// The same style sheet also serves the forms that stand alone.
if (document.getElementById("browser")) {
  startFolder();
  startSelection();
  startActions();
  startActivity();
  startDragging();
  startFileKeys();
}
