import com.yahoo.labs.samoa.instances.Instances;
import com.yahoo.labs.samoa.instances.InstancesHeader;
import java.io.InputStreamReader;
import java.lang.management.ManagementFactory;
import java.util.Arrays;
import moa.classifiers.meta.StreamingRandomPatches;

/** Reads ARFF from standard input. Prints each event's votes, then the seconds of CPU they took. */
public class MoaEnsemble {
    public static void main(String[] arguments) {
        Instances events = new Instances(new InputStreamReader(System.in), 1, -1);
        events.setClassIndex(events.numAttributes() - 1);
        while (events.readInstance(null)) {}
        StreamingRandomPatches model = new StreamingRandomPatches();
        model.setModelContext(new InstancesHeader(events));
        model.prepareForUse();
        double[][] votes = new double[events.size()][];
        long began = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime();
        for (int i = 0; i < events.size(); i++) {
            votes[i] = model.getVotesForInstance(events.get(i));
            model.trainOnInstance(events.get(i));
        }
        long spent = ManagementFactory.getThreadMXBean().getCurrentThreadCpuTime() - began;
        for (double[] row : votes) System.out.println(Arrays.toString(row));
        System.out.println(spent / 1e9);
    }
}
