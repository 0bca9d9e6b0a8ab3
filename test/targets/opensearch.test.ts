import { describeTargetContract } from "./contract.js";
import { SearchSetup } from "./search-setup.js";

const search = new SearchSetup();

describeTargetContract("OpenSearch", search.adapter);
